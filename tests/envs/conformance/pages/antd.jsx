import { Button, Form, Select, Slider, Table } from "antd";
import { createRoot } from "react-dom/client";
import { PORTS, PORT_OPTIONS, reportState, root } from "./common.js";

const columns = [
  { title: "Port", dataIndex: "key" },
  { title: "Note", dataIndex: "note" },
  { title: "Action", fixed: "right", render: ({ key }) => <Button onClick={() => reportState("Book", key)}>Book</Button> },
];

createRoot(root).render(
  <Form onValuesChange={(values) => reportState(...Object.entries(values)[0])}>
    <Form.Item label="Origin" name="Origin"><Select options={PORT_OPTIONS} /></Form.Item>
    <Form.Item label="Destination" name="Destination"><Select showSearch options={PORT_OPTIONS} /></Form.Item>
    <Form.Item label="Price" name="Price"><Slider max={1000} step={5} /></Form.Item>
    <Table columns={columns} dataSource={PORTS.slice(0, 4).map((key) => ({ key }))} scroll={{ y: 300 }} pagination={false} />
  </Form>,
);
