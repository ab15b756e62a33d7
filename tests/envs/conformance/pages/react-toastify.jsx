import { createRoot } from "react-dom/client";
import { ToastContainer, toast } from "react-toastify";
import { root } from "./common.js";

createRoot(root).render(
  <>
    <button onClick={() => toast.error("The berth is taken")}>Default</button>
    <button onClick={() => toast.error("The berth is taken", { autoClose: 300 })}>Short</button>
    <ToastContainer />
  </>,
);
