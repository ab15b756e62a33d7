// Evaluates each chain of lookups from `document`, and returns the last chain's value, or null. See checks.py.
(chains) => {
  const applyLookup = (object, [name, argument]) => (argument === null ? object[name] : object[name](argument));
  const evaluateChain = (chain) => {
    try {
      return chain.reduce(applyLookup, document);
    } catch {
      return null;
    }
  };
  const value = chains.map(evaluateChain).at(-1);
  return value instanceof Object ? String(value) : value;
};
