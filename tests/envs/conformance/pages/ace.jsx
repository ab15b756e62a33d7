import ace from "ace-builds";
import "ace-builds/src-noconflict/mode-javascript";
import { INITIAL_SOURCE, reportState, root } from "./common.js";

root.style.height = "300px";
const editor = ace.edit(root, { value: INITIAL_SOURCE, mode: "ace/mode/javascript", useWorker: false });
editor.on("change", () => reportState("source", editor.getValue()));
