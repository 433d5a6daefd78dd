package releases

import (
	"regexp"

	"fluxmigrate/internal/rules"
)

var (
	// secretSetting finds a secret's name with something after it, in YAML or in a file that a value holds.
	secretSetting = regexp.MustCompile(`(?i)([\w.-]*(?:pass|pwd|secret|token|credential|[a-z_-]key|authorization|salt|dsn|webhook|private)` +
		`[\w.-]*)["']?(?:\s+value:|[ \t]*[:=>]|[ \t])[ \t]*(.*)`)
	// These name or locate a secret, and these values are none.
	referenceName = regexp.MustCompile(`(?i)(names?|namespace|refs?|path|enabled|pullSecrets?|topologyKey|valuesKey)$|^existing`)
	noSecret      = regexp.MustCompile(`^(?i:true|false|null|~|""|''|\{\}|\[\]),?\s*$`)
)

// seemsToHoldSecret is a guess that would rather say yes. It keeps downloaded values from being written into Git unseen.
func seemsToHoldSecret(values string) bool {
	for _, found := range secretSetting.FindAllStringSubmatch(values, -1) {
		if !referenceName.MatchString(found[1]) && !noSecret.MatchString(found[2]) {
			return true
		}
	}
	return rules.RedactURL(values) != values
}
