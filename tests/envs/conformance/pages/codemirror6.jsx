import { javascript } from "@codemirror/lang-javascript";
import { EditorView, basicSetup } from "codemirror";
import { INITIAL_SOURCE, reportState, root } from "./common.js";

const listener = EditorView.updateListener.of((update) => update.docChanged && reportState("source", update.state.doc.toString()));
new EditorView({ doc: INITIAL_SOURCE, extensions: [basicSetup, javascript(), listener], parent: root });
