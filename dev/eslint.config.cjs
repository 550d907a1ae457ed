// tsc finds undefined names, and knows those of the browser.
module.exports = [{ files: ["**/*.js"], rules: { ...require("@eslint/js").configs.recommended.rules, "no-undef": "off" } }];
