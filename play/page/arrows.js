// The arrow keys move the focus between the picture's buttons, or else the controls', by where they lie.

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const COST_OF_STRAYING = 2;

let start = null;
export const startArrowsAt = (node) => (start = node);

function middle(node) {
  const box = node.getBoundingClientRect();
  return [box.x + box.width / 2, box.y + box.height / 2];
}

export function followArrow(event) {
  const direction = DIRECTIONS[event.key];
  // Once a landing is chosen, what is left to decide is among the controls.
  const onPicture = [...document.querySelectorAll('#picture:not(:has(.chosen)) [tabindex="0"]')];
  const buttons = onPicture.length ? onPicture : [...document.querySelectorAll("#controls :is(a, button:enabled)")];
  const focused = document.activeElement;
  // The lessons and the log scroll with the same keys.
  if (!direction || !buttons.length || focused.closest("aside, main:focus")) return;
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
