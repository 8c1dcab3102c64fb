// Das's decisions: a patron after a wild, and a layout.

import { CLICK, button, byId, element, focusPrompt, hint, pressable, row, setControls, shape } from "./elements.js";

const TILES = [5, 4, 3, 2, 1];

export function choosePatron({ picture, choices, seat, play }) {
  choices.patrons.forEach(({ aspect, points, move }, column) => {
    const card = picture.querySelector(`[data-aspect][data-side="${seat}"][data-column="${column}"]`);
    pressable(card, `Take ${aspect} as patron, for ${points} points in play`, () => play(move));
  });
  setControls(
    hint(`${CLICK} one of your Aspects, in the bottom row. It becomes worth 3, and its neighbours 2.`),
    row(...choices.patrons.map(({ aspect, move }) => button(aspect, () => play(move)))),
  );
}

export function layTiles({ picture, choices, seat, draft, play }) {
  const laid = (draft.laid ??= choices.columns.map(() => 0));
  const history = (draft.history ??= []); // The tiles in the order of their laying.
  // The tile chosen from the rack, or else the highest one left.
  const held = () => draft.chosen ?? TILES.find((tile) => !laid.includes(tile));

  const own = (part, column) => picture.querySelector(`[data-${part}][data-side="${seat}"][data-column="${column}"]`);
  const places = laid.map((_, column) => {
    const { x, y, width, height } = own("tile", column).getBBox();
    const number = shape("text", { x: x + width / 2, y: y + height / 2 });
    const place = shape("g", { class: "place" }, shape("rect", { x, y, width, height, rx: 12 }), number);
    own("aspect", column).onclick = () => press(column);
    return picture.firstElementChild.appendChild(pressable(place, "", () => press(column)));
  });
  const rack = TILES.map((tile) =>
    button(String(tile), () => refresh(tile), { class: "tile", "aria-label": `Tile ${tile}` }),
  );
  const confirm = button("Lay these tiles", () => play(choices.layouts[laid.join("")]), { class: "primary" });
  const clear = button("Clear", () => {
    laid.fill(0);
    refresh();
    focusNext();
  });

  /** A tile that is laid already changes places with the one in its way. */
  function put(tile, column) {
    if (laid.includes(tile)) laid[laid.indexOf(tile)] = laid[column];
    laid[column] = tile;
    history.push(tile);
    refresh();
    focusNext();
  }

  /** A digit goes where the focus is. */
  function focusNext() {
    if (laid.includes(0)) places[laid.indexOf(0)].focus({ preventScroll: true });
    else focusPrompt();
  }

  function press(column) {
    if (!laid[column] || draft.chosen) return put(held(), column);
    laid[column] = 0;
    refresh();
  }

  function refresh(choice) {
    draft.chosen = choice;
    rack.forEach((tile, index) => {
      tile.setAttribute("aria-pressed", TILES[index] === held());
      tile.classList.toggle("spent", laid.includes(TILES[index]));
    });
    choices.columns.forEach(({ aspect, worth, faces, faces_worth, sensed }, column) => {
      const opposite = `${faces}, worth ${faces_worth}${sensed ? `, with the ${sensed}` : ""}`;
      const tile = laid[column] ? `tile ${laid[column]}` : "empty";
      places[column].setAttribute("aria-label", `${aspect}, worth ${worth}, facing ${opposite}: ${tile}`);
      places[column].classList.toggle("empty", !laid[column]);
      places[column].lastChild.textContent = laid[column] || held();
    });
    confirm.disabled = laid.includes(0);
  }

  setControls(
    hint(`${CLICK} your Aspects, in the bottom row, to lay the raised tile. ${CLICK} a laid tile to take it back.`),
    row(...rack),
    row(confirm, clear),
    element("small", { class: "keys" }, "Or type the five tiles from left to right, then Enter."),
  );
  refresh(draft.chosen);

  return (key) => {
    if (TILES.includes(Number(key))) {
      const focused = places.indexOf(document.activeElement);
      const column = focused >= 0 ? focused : laid.indexOf(0);
      // A digit that is typed twice must not shift the rest.
      if (column >= 0 && (laid[column] || !laid.includes(Number(key)))) put(Number(key), column);
    } else if (key === "Backspace" && laid.some(Boolean)) {
      const column = laid.indexOf(history.findLast((tile) => laid.includes(tile)));
      laid[column] = 0;
      refresh();
      places[column].focus();
    } else if (key === "Enter" && document.activeElement === byId("prompt")) {
      confirm.click();
    } else if (key === "Escape") {
      clear.click();
    }
  };
}
