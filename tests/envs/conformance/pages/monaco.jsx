import { editor } from "monaco-editor";
import { INITIAL_SOURCE, reportState, root } from "./common.js";

root.style.height = "300px";
const instance = editor.create(root, { value: INITIAL_SOURCE, language: "java" });
instance.onDidChangeModelContent(() => reportState("source", instance.getValue()));
