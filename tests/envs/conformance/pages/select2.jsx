import jQuery from "jquery";
import installSelect2 from "select2";
import "select2/dist/css/select2.css";
import { PORTS, reportState, root } from "./common.js";

installSelect2(window, jQuery);
root.innerHTML = '<label for="origin">Origin</label> <select id="origin"></select>';
jQuery("#origin").select2({ data: PORTS, width: "300px" }).on("change", (event) => reportState("Origin", event.target.value));
