// Package fleet answers what concerns a repository's clusters as a whole. [Describe] writes the .migrate.yaml of
// `migrate init`, and [Plan] works out the target, the waves and the checklist of `migrate plan`.
//
// It takes repositories that have been read, and converted where that matters. It reads no disk and changes nothing.
package fleet
