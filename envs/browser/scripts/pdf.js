// A PDF opens in a viewer that scripts can't read. Python extracts its text, which then replaces the viewer.

let isPdfHandled = false;
const isUnreadPdf = () => document.contentType === "application/pdf" && !isPdfHandled;

// Return the document's bytes in base64. Throws if there are more than `maxBytes`.
async function fetchPdf(maxBytes) {
  const response = await native.fetch(location.href, { cache: "force-cache" });
  const blob = await response.blob();
  if (blob.size > maxBytes) throw new ActionError(`it is larger than ${maxBytes} bytes`);
  const reader = new FileReader();
  await new Promise((resolve) => {
    reader.onloadend = resolve;
    reader.readAsDataURL(blob);
  });
  return reader.result.slice(reader.result.indexOf(",") + 1);
}

// Replace the viewer with the text `lines`.
function showPdfText(lines) {
  isPdfHandled = true;
  const body = document.createElement("body");
  body.style.cssText = "margin:24px;height:auto;overflow:visible;font:16px/1.4 sans-serif;color:#000;background:#fff";
  for (const line of lines) body.appendChild(document.createElement("div")).textContent = line;
  document.documentElement.style.cssText = "height:auto;overflow:auto;background:#fff";
  document.body.replaceWith(body);
}

const pdfEmbeds = new Set(); // embed and object elements in view that are not replaced yet

function isPdfEmbed(element) {
  if (element.localName !== "embed" && element.localName !== "object") return false;
  const url = element.src || element.data;
  return /^(https?|blob|file):/.test(url) && (element.type === "application/pdf" || /\.pdf($|[?#])/i.test(url));
}

// Show each of `pdfEmbeds` in an iframe instead, which Playwright can read. Wait up to `timeout` milliseconds.
async function replacePdfEmbeds(timeout) {
  const loads = [...pdfEmbeds].map((embed) => {
    const frame = document.createElement("iframe");
    frame.style.cssText = `border:0;width:${embed.offsetWidth}px;height:${embed.offsetHeight}px`;
    frame.src = embed.src || embed.data;
    embed.style.setProperty("display", "none", "important");
    embed.after(frame);
    return new Promise((resolve) => (frame.onload = resolve));
  });
  pdfEmbeds.clear();
  await Promise.race([Promise.all(loads), new Promise((resolve) => native.setTimeout(resolve, timeout))]);
}
