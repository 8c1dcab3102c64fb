// The second half of a double click, and a key that is held down, would act on a screen that the player has not seen.

const MAY_REPEAT = /^(Arrow|Page|Tab$|Backspace$)/;

function drop(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

export function ignoreRepeats() {
  const onPress = (event) => event.detail > 1 && event.target.closest("#picture, button, a") && drop(event);
  for (const type of ["mousedown", "click"]) window.addEventListener(type, onPress, true);
  window.addEventListener("keydown", (event) => event.repeat && !MAY_REPEAT.test(event.key) && drop(event), true);
}
