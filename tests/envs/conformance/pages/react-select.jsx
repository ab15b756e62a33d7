import { createRoot } from "react-dom/client";
import Select from "react-select";
import { PORT_OPTIONS, reportState, root } from "./common.js";

const renderSelect = (name, isSearchable) => (
  <Select aria-label={name} options={PORT_OPTIONS} isSearchable={isSearchable} onChange={({ value }) => reportState(name, value)} />
);

createRoot(root).render(<>{renderSelect("Origin", false)}<br />{renderSelect("Destination", true)}</>);
