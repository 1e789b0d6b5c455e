// The text that servers, tools and callers use in these checks. Were it ever taken for HTML, the page
// would have an element with the class `injected`.

export const MARKUP = `<img class="injected" src=x onerror="alert(1)">`;
export const SERVICE = "<b class=injected>odd</b>";
export const TOOL = "<i class=injected>say</i>";
