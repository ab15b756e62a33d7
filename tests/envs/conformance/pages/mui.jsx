import { Autocomplete, Checkbox, FormControlLabel, MenuItem, Slider, Stack, TextField } from "@mui/material";
import { createRoot } from "react-dom/client";
import { PORTS, reportState, root } from "./common.js";

createRoot(root).render(
  <Stack spacing={3}>
    <TextField select label="Origin" defaultValue="Port 1" onChange={(event) => reportState("Origin", event.target.value)}>
      {PORTS.map((name) => <MenuItem key={name} value={name}>{name}</MenuItem>)}
    </TextField>
    <Autocomplete
      options={PORTS}
      onChange={(_, value) => reportState("Destination", value)}
      renderInput={(parameters) => <TextField {...parameters} label="Destination" />}
    />
    <Slider aria-label="Price" defaultValue={10} max={1000} step={5} onChange={(_, value) => reportState("Price", value)} />
    <FormControlLabel label="Insured" control={<Checkbox onChange={(_, value) => reportState("Insured", value)} />} />
  </Stack>,
);
