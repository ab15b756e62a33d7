// Each page mounts one library with its default behaviour, and reports the library's own state in the title.

export const PORTS = Array.from({ length: 200 }, (_, index) => `Port ${index + 1}`);
export const PORT_OPTIONS = PORTS.map((name) => ({ value: name, label: name }));
export const INITIAL_SOURCE = Array.from({ length: 80 }, (_, index) => `const old${index} = ${index};`).join("\n");
export const root = document.getElementById("root");

const state = {};

export function reportState(name, value) {
  state[name] = value;
  document.title = encodeURIComponent(JSON.stringify(state));
}
