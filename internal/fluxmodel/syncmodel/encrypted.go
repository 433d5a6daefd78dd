package syncmodel

import (
	"slices"
	"strings"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var needsDecryption = rules.Declare(rules.Rule{
	ID: "sync-needs-decryption", Severity: report.Warning, Scope: report.ScopeCluster, Harm: report.StopsSync, Unit: "file",
	Title: "A file is encrypted with SOPS, and nothing in Flux v2 decrypts it",
	Why:   "fluxd had the keys in its pod. A Kustomization without spec.decryption refuses the file, and applies nothing.",
	Remedy: "Give the Kustomization spec.decryption, as --sync does, and put the keys in its Secret. " +
		"With a cloud's KMS, give kustomize-controller access instead.",

	Question: "How will Flux v2 decrypt the files that SOPS has encrypted?",
	Answer:   "With fluxd's keys in a Secret, and spec.decryption on the Kustomization that replaces fluxd.",
	Settle:   "sync: true",
})

func isEncrypted(o *inventory.Object) bool {
	return o.Origin.File != nil && manifest.HasSOPS(o.Origin.Node)
}

// checkEncrypted names each encrypted file that no Kustomization decrypts. With --sync, that stage says what they need.
func (c *check) checkEncrypted(objects []*inventory.Object) {
	if c.repo.Config.Sync || !c.hadFluxd {
		return
	}
	decrypts := func(k *inventory.Object) bool { return manifest.Get(k.Node(), "spec", "decryption") != nil }
	seen := map[string]bool{}
	for _, o := range objects {
		if !isEncrypted(o) || seen[o.File()] || slices.ContainsFunc(c.kustomizationsOver(o.Folder()), decrypts) {
			continue
		}
		seen[o.File()] = true
		file, line := o.Position()
		if id := manifest.IDOf(o.Origin.Node); strings.Contains(id.APIVersion+id.Kind+id.Name+id.Namespace, "ENC[") {
			c.add(inventory.SyncFileLeftOut.At(file, line, "SOPS has encrypted its apiVersion, kind or metadata"),
				"Flux v2 needs these in the clear. Encrypt it again with --encrypted-regex '^(data|stringData)$'.")
		}
		c.add(needsDecryption.At(file, line, "Flux v2 applies it only with spec.decryption and the SOPS keys"), "")
	}
}
