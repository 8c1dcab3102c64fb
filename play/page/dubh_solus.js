// Dubh Solus's decisions: a move, a question before it, and an answer.

import { startArrowsAt } from "./arrows.js";
import { CLICK, button, byId, capital, element, hint, keys, pressable, row, setControls, shape } from "./elements.js";

const INSET = 4;
const NEAR_PX = 10; // A click this close to a piece may have been meant for it.

export function answer({ choices, play }) {
  const mayLie = choices.answers.every(({ allowed }) => allowed);
  const buttons = choices.answers.map((option) =>
    button(`${capital(option.word)} (${option.true ? "the truth" : "a lie"})`, () => play(option.move), {
      disabled: !option.allowed,
      class: !mayLie && option.true && "primary",
    }),
  );
  const rule = mayLie ? `You may answer as you like. ${choices.lie_cost}`.trim() : "You must answer truthfully.";
  setControls(hint(rule), row(...buttons));
  return (key) => buttons[["y", "n"].indexOf(key.toLowerCase())]?.click();
}

/** A triangle's centre, and its outline drawn a little inside, so that it is not taken for a neighbour's. */
function inside(polygon) {
  const corners = [...polygon.points];
  const [a, b, c] = corners;
  const sides = [[b, c], [c, a], [a, b]].map(([from, to]) => Math.hypot(from.x - to.x, from.y - to.y));
  const perimeter = sides[0] + sides[1] + sides[2];
  const mean = (axis) => corners.reduce((sum, at, index) => sum + at[axis] * sides[index], 0) / perimeter;
  const [x, y] = [mean("x"), mean("y")];
  const room = Math.abs((b.x - a.x) * (c.y - a.y) - (c.x - a.x) * (b.y - a.y)) / perimeter;
  const scale = 1 - INSET / room;
  return { x, y, points: corners.map((at) => `${x + (at.x - x) * scale},${y + (at.y - y) * scale}`).join(" ") };
}

function ring(group) {
  const { x, y, width, height } = group.getBBox();
  return shape("circle", { cx: x + width / 2, cy: y + height / 2, r: Math.max(width, height) * 0.72 });
}

function distance(click, group) {
  const { left, right, top, bottom } = group.getBoundingClientRect();
  const [x, y] = [click.clientX, click.clientY];
  return Math.hypot(Math.max(left - x, 0, x - right), Math.max(top - y, 0, y - bottom));
}

let lastLanding = null;

export function move({ picture, prompt, choices, seat, draft, play }) {
  const marks = picture.firstElementChild.appendChild(shape("g", {}));
  const ground = (triangle) => picture.querySelector(`[data-triangle="${triangle}"]:not([data-kind])`);
  // Dark's own piece moves before a turned one beside it, and is drawn first.
  const groupOf = ({ kind, triangle }) =>
    picture.querySelector(`[data-side="${seat}"][data-name="${kind}"][data-triangle="${triangle}"]`);
  const note = element("p", { class: "note", "aria-live": "polite" });
  // Nothing is sent until the landing, so looking at a piece tells the opponent nothing.
  let picked = null;
  const numberOf = (piece) => choices.pieces.indexOf(piece);

  function offerPieces() {
    picked = null;
    draft.stage = {};
    byId("prompt").textContent = prompt;
    marks.replaceChildren(
      ...choices.pieces.map((piece) =>
        pressable(shape("g", { class: "movable" }, ring(groupOf(piece))), `${piece.kind} on ${piece.triangle}`, () =>
          offerLandings(piece),
        ),
      ),
    );
    startArrowsAt(marks.children[choices.pieces.findIndex(({ triangle }) => triangle === lastLanding)]);
    note.textContent = "";
    const how = `${CLICK} one of your ringed pieces to see where it can land.`;
    const ask = choices.asking && [element("u", {}, "A"), `sk a question (${choices.asking.cost})`];
    setControls(
      choices.pass
        ? row(button("Pass", () => play(choices.pass), { class: "primary" }))
        : hint(how, keys(" Or use the arrow keys and Enter.")),
      note,
      ask && row(button(ask, offerQuestions, { "aria-keyshortcuts": "A" })),
    );
  }

  function putBack() {
    const index = numberOf(picked);
    offerPieces();
    marks.children[Math.max(index, 0)]?.focus();
  }

  function offerLandings(piece) {
    picked = piece;
    draft.stage = { piece: numberOf(piece) };
    byId("prompt").textContent = `Land your ${piece.kind} from ${piece.triangle}.`;
    const held = shape("g", { class: "picked", tabindex: -1 }, ring(groupOf(piece)));
    marks.replaceChildren(held, ...piece.landings.map(target));
    setControls(hint(choices.kinds[piece.kind].rule), note, escape("Choose another piece"));
    held.focus({ preventScroll: true });
    note.textContent = `${CLICK} an outlined triangle.`;
  }

  function target(landing) {
    const face = ground(landing.triangle);
    const { x, y, points } = inside(face);
    const isEmpty = !picture.querySelector(`[data-kind][data-triangle="${landing.triangle}"]`);
    const mark = shape(
      "g",
      { class: landing.captures ? "landing capture" : "landing" },
      shape("polygon", { class: "area", points: face.getAttribute("points") }),
      shape("polygon", { class: "outline", points }),
      isEmpty && shape("circle", { cx: x, cy: y, r: 7 }),
    );
    const label = `Land on ${landing.triangle}${landing.effects.length ? `: ${landing.effects.join(", ")}` : ""}`;
    for (const type of ["pointerenter", "focus"]) mark.addEventListener(type, () => (note.textContent = `${label}.`));
    return pressable(mark, label, (click) => {
      const near = click && nearestOwn(click);
      const other = choices.pieces.find((piece) => piece !== picked && groupOf(piece) === near);
      // A finger covers several triangles, and cannot hover to read the note.
      return near || click?.pointerType === "touch" ? confirmLanding(landing, other) : land(landing);
    });
  }

  function nearestOwn(click) {
    const groups = [...picture.querySelectorAll(`[data-kind][data-side="${seat}"]`)];
    const [nearest] = groups.sort((one, other) => distance(click, one) - distance(click, other));
    return distance(click, nearest) <= NEAR_PX ? nearest : null;
  }

  function land(landing) {
    lastLanding = landing.triangle;
    return landing.converting ? offerConversion(landing) : play(landing.move);
  }

  /** A click on or beside an own piece may mean that piece or the triangle, and a move cannot be taken back. */
  function confirmLanding(landing, other) {
    draft.stage = { piece: numberOf(picked), confirming: landing.triangle, other: numberOf(other) };
    const confirm = button(`Land on ${landing.triangle}`, () => land(landing), { class: "primary" });
    const instead = other && button(`Move that ${other.kind} instead`, () => offerLandings(other));
    byId("prompt").textContent = `Land your ${picked.kind} on ${landing.triangle}?`;
    setControls(choose(landing), row(confirm, instead, backToLandings()));
  }

  function offerConversion(landing) {
    draft.stage = { piece: numberOf(picked), converting: landing.triangle };
    const becomes = choices.kinds[picked.kind].becomes;
    const convert = button(`Convert to a ${becomes}`, () => play(landing.converting), { class: "primary" });
    byId("prompt").textContent = `Convert your ${picked.kind} on ${landing.triangle}?`;
    setControls(
      hint(`It may become a ${becomes} for good. ${choices.kinds[becomes].rule}`),
      choose(landing),
      row(convert, button(`Stay a ${picked.kind}`, () => play(landing.move)), backToLandings()),
    );
  }

  /** Marks one landing, and returns what it does. The others can still be clicked. */
  function choose(landing) {
    const mark = marks.querySelectorAll(".landing")[picked.landings.indexOf(landing)];
    for (const each of marks.children) each.classList.toggle("chosen", each === mark);
    return element("p", { class: "note" }, `${mark.getAttribute("aria-label")}.`);
  }

  const backToLandings = () => button("Back", () => offerLandings(picked));
  const escape = (label) => row(button([label, keys(" (Esc)")], putBack));

  function offerQuestions() {
    const rows = choices.asking.suits.map(({ suit, kind, possible, moves }) =>
      element(
        "tr",
        {},
        element("th", { scope: "row" }, `${suit} (${kind})`, element("small", {}, `could be ${possible}`)),
        ...moves.map((ask, below) => {
          const label = { "aria-label": `At least ${below + 1} ${suit}` };
          return element("td", {}, ask && button(String(below + 1), () => play(ask), label));
        }),
      ),
    );
    picked = null;
    draft.stage = { asking: true };
    byId("prompt").textContent = "Ask: do you hold at least…";
    marks.replaceChildren();
    setControls(element("table", {}, ...rows), hint("You still move afterwards."), escape("Move instead"));
  }

  // Clicks that no mark took: on another piece, or where the picked one cannot go.
  picture.onclick = (event) => {
    const { triangle, name, side } = event.target.closest("[data-triangle]")?.dataset ?? {};
    if (triangle === undefined) return;
    const here = choices.pieces.filter((piece) => piece.triangle === Number(triangle));
    const piece = name ? here.find(({ kind }) => kind === name) : here.length === 1 && here[0];
    if (piece) return piece === picked ? putBack() : offerLandings(piece);
    if (side === seat) {
      note.textContent = `That ${name} has nowhere to land.`;
    } else if (picked) {
      const obstacle = choices.kinds[picked.kind].obstacles[triangle];
      if (!note.isConnected) offerLandings(picked);
      note.textContent = obstacle ?? `Triangle ${triangle} is too far, or the way is barred.`;
    } else if (side) {
      note.textContent = `That ${name} is ${capital(side)}'s. Yours are ringed.`;
    }
  };

  // A resize, a reload or a failed request draws the picture anew in the middle of a move.
  const { piece, confirming, other, converting, asking } = draft.stage ?? {};
  if (piece !== undefined) offerLandings(choices.pieces[piece]);
  else if (asking) offerQuestions();
  else offerPieces();
  for (const landing of picked?.landings ?? []) {
    if (landing.triangle === confirming) confirmLanding(landing, choices.pieces[other]);
    if (landing.triangle === converting) offerConversion(landing);
  }

  return (key) => {
    if (key === "Escape") putBack();
    if (key.toLowerCase() === "a" && choices.asking) offerQuestions();
  };
}
