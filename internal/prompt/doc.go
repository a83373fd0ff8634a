// Package prompt has no code. The packages below it prepare what a model is told, and never send it.
//
//   - instructions builds the system prompt, and skill finds and loads skills.
//   - surroundings describes the workspace and what has changed in it.
//   - picture fits an image to every provider's limits.
//   - schema compiles the schema that an answer must fit.
package prompt
