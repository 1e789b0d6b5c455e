// The content blocks that the fixture's tools, prompts and resources are made of.

/** One transparent pixel. */
export const PNG =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAAC0lEQVR4nGNgAAIAAAUAAXpeqz8AAAAASUVORK5CYII=";

/** Two samples of silence. */
const WAV = "UklGRiYAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQIAAACAgA==";

export const image = { type: "image", mimeType: "image/png", data: PNG } as const;
export const audio = { type: "audio", mimeType: "audio/wav", data: WAV } as const;

export function text(text: string) {
  return { type: "text", text } as const;
}

export function embedded(uri: string) {
  return { type: "resource", resource: { uri, mimeType: "text/plain", text: "warp" } } as const;
}
