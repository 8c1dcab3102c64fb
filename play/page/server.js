// Requests to the server. Each names the sitting and the version of the game that this tab shows.

let sitting = null;
let version = null;

export const replayAddress = (kind, game) => `replay.${kind}?game=${game}&sitting=${sitting}`;

const send = (address, options) =>
  fetch(address, options).catch(() => {
    throw new Error("the game cannot be reached. Is dasolus play still running?");
  });

async function contentOf(response) {
  const content = await response.json();
  if (!response.ok) throw new Error(content.error);
  return content;
}

export const checkReplay = (address) => send(address).then(contentOf);

/** The game as it now is. `refused` if this tab was outdated, and `restarted` if that is another sitting's game. */
export async function request(path, body) {
  const sending = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ version, ...body }),
  };
  const response = await send(body ? `${path}?sitting=${sitting}` : path, sending);
  if (response.status === 409) return { ...(await request("state")), refused: true };
  const content = await contentOf(response);
  const restarted = ![null, response.headers.get("Dasolus-Sitting")].includes(sitting);
  sitting = response.headers.get("Dasolus-Sitting");
  version = content.version;
  return { ...content, sitting, restarted };
}
