// A link holds the view and the tab in its fragment, which never reaches a server: "#v1." and deflated JSON.

const VERSION = 1;
const LONGEST = 30_000; // characters; chat and mail programs cut longer ones
const LARGEST = 2_000_000; // bytes, once inflated

export async function makeLink(state) {
  const stream = new Blob([JSON.stringify(state)]).stream().pipeThrough(new CompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  if ((bytes.length * 4) / 3 > LONGEST) throw new Error("This view is too large for a link. Export the scenario as a file instead.");
  const text = btoa(String.fromCharCode(...bytes)).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  return `${location.origin}${location.pathname}#v${VERSION}.${text}`;
}

// The state in a fragment, or null if it holds no link. Throws an Error that a visitor can read.
export async function readLink(fragment) {
  const [, version, text] = /^#v(\d+)\.(.*)$/s.exec(fragment) ?? [];
  if (!version) return null;
  if (Number(version) > VERSION) throw new Error(`This link is of version ${version}, from a newer release. This server reads version ${VERSION}.`);
  const tooLarge = new Error("This link is too large to open.");
  if (text.length > LONGEST) throw tooLarge;
  try {
    const bytes = Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (character) => character.charCodeAt(0));
    const reader = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")).getReader();
    const chunks = [];
    for (let size = 0, next; !(next = await reader.read()).done; chunks.push(next.value)) {
      if ((size += next.value.length) > LARGEST) throw tooLarge;
    }
    const state = JSON.parse(await new Blob(chunks).text());
    if (state.view.scenario) return state;
  } catch (error) {
    if (error === tooLarge) throw error;
  }
  throw new Error("This link is damaged, perhaps cut short when it was copied. Ask for it again.");
}
