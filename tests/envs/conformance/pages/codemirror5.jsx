import CodeMirror from "codemirror5";
import "codemirror5/addon/edit/closebrackets.js";
import "codemirror5/lib/codemirror.css";
import "codemirror5/mode/javascript/javascript.js";
import { INITIAL_SOURCE, reportState, root } from "./common.js";

const editor = CodeMirror(root, { value: INITIAL_SOURCE, mode: "javascript", autoCloseBrackets: true, lineNumbers: true });
editor.on("change", () => reportState("source", editor.getValue()));
