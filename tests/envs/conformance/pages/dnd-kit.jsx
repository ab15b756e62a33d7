import { DndContext, PointerSensor, useDraggable, useDroppable, useSensor, useSensors } from "@dnd-kit/core";
import { useState } from "react";
import { createRoot } from "react-dom/client";
import { reportState, root } from "./common.js";

function Card() {
  const { attributes, listeners, setNodeRef, transform } = useDraggable({ id: "card" });
  const style = { padding: 12, background: "white", translate: transform && `${transform.x}px ${transform.y}px` };
  return <div ref={setNodeRef} style={style} {...listeners} {...attributes}>Paint hull</div>;
}

function Column({ name, children }) {
  const { setNodeRef } = useDroppable({ id: name });
  return <div ref={setNodeRef} style={{ width: 200, height: 250, background: "silver" }}><h3>{name}</h3>{children}</div>;
}

function Board() {
  const [column, setColumn] = useState("Planned");
  const sensors = useSensors(useSensor(PointerSensor, { activationConstraint: { delay: 250, tolerance: 5 } }));
  const handleDragEnd = ({ over }) => {
    setColumn(over?.id ?? column);
    reportState("column", over?.id);
  };
  return (
    <DndContext sensors={sensors} onDragEnd={handleDragEnd}>
      <div style={{ display: "flex", gap: 20 }}>
        {["Planned", "Finished"].map((name) => <Column key={name} name={name}>{name === column && <Card />}</Column>)}
      </div>
    </DndContext>
  );
}

createRoot(root).render(<Board />);
