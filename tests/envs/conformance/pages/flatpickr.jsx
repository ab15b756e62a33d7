import flatpickr from "flatpickr";
import "flatpickr/dist/flatpickr.css";
import { reportState, root } from "./common.js";

root.innerHTML = '<input aria-label="Arrival">';
flatpickr(root.firstChild, { defaultDate: "2031-04-01", disable: ["2031-04-09"], onChange: (_, date) => reportState("Arrival", date) });
