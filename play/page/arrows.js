// The arrow keys move the focus between the picture's buttons, or else the controls', by where they lie.

import { byId, focusPrompt } from "./elements.js";

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const COST_OF_STRAYING = 2;

let start = null;
export const startArrowsAt = (node) => (start = node);

function reachable() {
  // Once a landing is chosen, what is left to decide is among the controls.
  const onPicture = [...document.querySelectorAll('#picture:not(:has(.chosen)) [tabindex="0"]')];
  return onPicture.length ? onPicture : [...document.querySelectorAll("#controls :is(a, button:enabled)")];
}

/** Gives the focus back to the game after a click beside it, and has the arrows go on from where they were. */
export function keepFocusInGame() {
  const giveBack = () => document.activeElement.closest("#picture, #controls") || byId("rules").open || focusPrompt();
  document.addEventListener("focusin", ({ target }) => reachable().includes(target) && startArrowsAt(target));
  document.addEventListener("click", ({ detail }) => detail && giveBack()); // Enter and Space click with no `detail`.
  byId("rules").addEventListener("close", giveBack);
}

function middle(node) {
  const box = node.getBoundingClientRect();
  return [box.x + box.width / 2, box.y + box.height / 2];
}

export function followArrow(event) {
  const direction = DIRECTIONS[event.key];
  const buttons = reachable();
  const focused = document.activeElement;
  if (!direction || !buttons.length) return;
  if (direction[1] && focused.matches("#history, main")) return; // Whoever tabs to these wants to scroll them.
  event.preventDefault();
  if (!buttons.includes(focused) && !focused.matches(".picked")) {
    return (buttons.includes(start) ? start : buttons[0]).focus();
  }
  const [fromX, fromY] = middle(focused);
  const ahead = buttons
    .map((node) => {
      const [x, y] = middle(node);
      const along = (x - fromX) * direction[0] + (y - fromY) * direction[1];
      const aside = Math.abs((x - fromX) * direction[1] - (y - fromY) * direction[0]);
      return { node, along, cost: along + COST_OF_STRAYING * aside };
    })
    .filter(({ along }) => along > 1);
  ahead.sort((one, other) => one.cost - other.cost)[0]?.node.focus();
}
