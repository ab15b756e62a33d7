"""Random record-keeping applications without a browser, and an oracle that knows the correct actions in any state.

Seven real applications are too few to learn layout conventions from, and their experts never recover from a wrong
link. Every simulated episode has another schema, navigation and wording, and includes mistakes. For training only.
"""
