// Making elements. Strings always become text, never markup.

export const byId = (id) => document.getElementById(id);
export const capital = (word) => word[0].toUpperCase() + word.slice(1);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false) node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}

export const element = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const shape = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const CLICK = matchMedia("(pointer: coarse)").matches ? "Tap" : "Click";
/** Words about the keyboard, which a phone does not show. */
export const keys = (text) => element("span", { class: "keys" }, text);
export const hint = (...children) => element("p", { class: "hint" }, ...children);
export const row = (...children) => element("div", { class: "row" }, ...children);

/** The focus goes to the prompt, so that one key press too many chooses nothing on a new screen. */
export function setControls(...children) {
  byId("controls").replaceChildren(...children.filter(Boolean));
  if (!document.activeElement.closest("header, aside, dialog")) focusPrompt();
}

export const focusPrompt = () => byId("prompt").focus({ preventScroll: true });

export function button(label, action, attributes = {}) {
  const node = element("button", attributes, ...[label].flat());
  node.addEventListener("click", action);
  return node;
}

/** Lets a shape of the picture be clicked, focused and pressed like a button. `action` gets the click, if any. */
export function pressable(node, label, action) {
  fill(node, { role: "button", tabindex: 0, "aria-label": label }, []);
  node.onclick = (event) => {
    event.stopPropagation();
    action(event);
  };
  node.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    event.stopPropagation();
    action();
  };
  return node;
}

const parsed = (source) => new DOMParser().parseFromString(source, "image/svg+xml").documentElement;

/** Returns the board. */
export function showPictures([board, ...panels]) {
  const picture = parsed(board);
  picture.setAttribute("role", "group"); // As an image it would hide its buttons from screen readers.
  byId("picture").replaceChildren(picture);
  byId("panels").replaceChildren(...panels.map(parsed));
  return picture;
}
