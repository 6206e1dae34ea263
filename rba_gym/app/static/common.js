export const $ = (id) => document.getElementById(id);

// Strings among the children become text, never markup.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export async function call(path, body) {
  const options = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server is not answering. Start it again, then repeat your last step.");
  });
  const content = await response.json();
  if (!response.ok) throw new Error(content.detail[0]?.msg ?? content.detail);
  return content;
}

export const clipAddress = (id) => `/clip?${new URLSearchParams({ id })}`;

let busy = false;

// One action at a time, so that a double click cannot answer a question that was never seen.
export async function act(action) {
  if (busy) return;
  document.body.ariaBusy = busy = true;
  try {
    $("message").textContent = "";
    await action();
  } catch (error) {
    $("message").textContent = error.message;
  } finally {
    document.body.ariaBusy = busy = false;
  }
}
