import { AllCommunityModule, ModuleRegistry, createGrid } from "ag-grid-community";
import { PORTS, reportState, root } from "./common.js";

function renderButton({ data }) {
  return Object.assign(document.createElement("button"), { textContent: "Book", onclick: () => reportState("Book", data.port) });
}

ModuleRegistry.registerModules([AllCommunityModule]);
root.style.cssText = "height:400px;width:800px";
createGrid(root, {
  rowData: PORTS.map((port) => ({ port })),
  columnDefs: [{ field: "port" }, { field: "note" }, { headerName: "Action", pinned: "right", cellRenderer: renderButton }],
});
