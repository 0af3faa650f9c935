"""Times litewebnn beside LiteRT.js in one browser, arrays in to arrays out."""
