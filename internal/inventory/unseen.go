package inventory

import "fluxmigrate/internal/rules"

// Unseen pairs each rule that means that something was not read with the words for that in a report's summary.
var Unseen = []struct {
	Rule *rules.Rule
	What string
}{
	{unreadableFile, "files that do not parse"}, {unreadableRelease, "releases that do not parse"},
	{templatedRelease, "releases in templates"}, {remoteBase, "remote bases"}, {missingFile, "missing files"},
	{overlayFails, "overlays that do not build"}, {generatorPlugin, "Kustomize generators"},
	{generatorCommand, "commands in .flux.yaml"},
}
