import noUiSlider from "nouislider";
import "nouislider/dist/nouislider.css";
import { reportState, root } from "./common.js";

root.innerHTML = "<p>Price</p><div></div>";
const slider = noUiSlider.create(root.lastChild, { start: 10, step: 1, range: { min: 0, max: 1000 } });
slider.on("update", ([value]) => reportState("Price", Number(value)));
