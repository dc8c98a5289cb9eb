// The build puts this in the place of `punycode`, whose package would bring all of Node with it.
// markdown-it wants it only to encode the hosts of links, which markdown.js leaves to the browser.
export {};
