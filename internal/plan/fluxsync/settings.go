package fluxsync

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/releases"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	syncSecret = rules.Declare(rules.Rule{
		ID: "sync-secret-needed", Severity: report.Warning,
		Title:  "The objects that replace fluxd need a Secret",
		Why:    "No credential or key is copied into Git. Without it, Flux v2 cannot fetch, verify or decrypt, and applies nothing.",
		Remedy: "Create the Secret before the hand-over.",
	})
	settingLost = rules.Declare(rules.Rule{
		ID: "fluxd-setting-lost", Severity: report.Warning,
		Title:  "A setting of fluxd has no equivalent",
		Why:    "Flux v2 behaves otherwise without it.",
		Remedy: "Decide before the hand-over whether you can do without it.",
	})
	settingDropped = rules.Declare(rules.Rule{
		ID: "fluxd-setting-dropped", Severity: report.Note,
		Title:  "Some flags of fluxd are not part of the sync objects",
		Why:    "They concern image automation, or fluxd's own bookkeeping, and change nothing of what is applied.",
		Remedy: "Nothing, unless something of yours reads fluxd's sync tag or Git notes, which Flux v2 does not write.",
	})
)

const (
	// fluxdInterval is the default of both --git-poll-interval and --sync-interval.
	fluxdInterval = 5 * time.Minute
	signersSecret = "flux-sync-signers" //nolint:gosec // It is a name.
	sopsSecret    = "flux-sync-sops"    //nolint:gosec // It is a name.
	loginName     = "flux-sync-login"
)

// syncOrigin is the Git branch that a cluster follows.
type syncOrigin struct{ url, branch, secret string }

// origin reads it from fluxd's settings, else from the options. If it fails, it has passed the reason to add.
func (s *sequel) origin(c *inventory.Cluster, add func(report.Finding) *report.Finding) (syncOrigin, bool) {
	file, line := "", 0
	if c.Fluxd != nil {
		file, line = c.Fluxd.Object.Position()
	}
	given := cmp.Or(c.Fluxd.Flag("git-url"), s.repo.Config.GitURL)
	address, problem := releases.GitURL(given)
	from := syncOrigin{branch: cmp.Or(c.Fluxd.Flag("git-branch"), s.repo.Config.GitBranch)}
	switch {
	case c.Fluxd != nil && (given == "" || (from.branch == "" && len(c.Fluxd.List("git-branch")) > 0)):
		settings, remedy := s.unresolved(c.Fluxd, false)
		add(syncSkipped.At(file, line, "the repository does not give the %s of the cluster %s", settings, c.Name)).Remedy = remedy
		return from, false
	case given == "":
		add(syncSkipped.At(file, line, "the Git URL of the cluster %s is not known", c.Name))
		return from, false
	case problem != "":
		add(syncSkipped.At(file, line, "the cluster %s syncs %s: %s", c.Name, rules.RedactURL(given), problem)).Remedy =
			"Write fluxd's URL as ssh://git@host:port/path or https://host/path, and convert again."
		return from, false
	}
	u, _ := url.Parse(address) // gitURL has parsed it.
	switch {
	case u.Scheme == "ssh":
		if from.secret = cmp.Or(c.Fluxd.Flag("k8s-secret-name"), s.repo.Config.GitSecret, releases.DefaultSSHSecret); c.Fluxd != nil {
			from.secret = cmp.Or(c.Fluxd.SSHSecret, from.secret)
		}
		if u.User != nil {
			u.User = url.User(u.User.Username())
		}
	case u.User != nil || u.RawQuery != "" || c.Fluxd.HasLogin():
		from.secret, u.User, u.RawQuery = loginName, nil, ""
	}
	from.url, from.branch, from.secret = u.String(), cmp.Or(from.branch, "master"), s.syncSecretName(c, from.secret)
	return from, true
}

// unresolved names the settings of a fluxd that neither the tree nor an option gives, and says how to give them.
func (s *sequel) unresolved(d *inventory.Daemon, paths bool) (settings, remedy string) {
	var names, options []string
	if d.Flag("git-url") == "" && s.repo.Config.GitURL == "" {
		names, options = append(names, "Git URL"), append(options, "--git-url")
	}
	if paths {
		names, options = append(names, "path"), append(options, "--sync-path")
	}
	if d.Flag("git-branch") == "" && s.repo.Config.GitBranch == "" && len(d.List("git-branch")) > 0 {
		names, options = append(names, "branch"), append(options, "--git-branch")
	}
	return rules.List(names), "Pass --cluster to read the running fluxd, or give " + rules.List(options) + "."
}

// checkUnplaced reports each fluxd that is no cluster's because its paths are not known, and whether there is one.
// With --git-url and no other fluxd the user has asked for assumptions, which do not override a path that is set.
func (s *sequel) checkUnplaced() (found bool) {
	if len(s.repo.Config.Clusters) > 0 {
		return false
	}
	for _, o := range s.repo.Objects {
		d := s.repo.FluxdIn(o)
		if d == nil || !d.Incomplete || !s.repo.WithinPaths(o) || slices.ContainsFunc(s.repo.Clusters, func(c *inventory.Cluster) bool { return s.runs(c, d) }) {
			continue
		}
		paths := d.List("git-path")
		if slices.ContainsFunc(paths, releases.HasVariable) || (len(paths) == 0 && (s.repo.Config.GitURL == "" || s.knowsClusters())) {
			file, line := o.Position()
			settings, remedy := s.unresolved(d, true)
			s.add(syncSkipped.At(file, line, "the repository does not give the %s of fluxd %s", settings, o.ID)).Remedy = remedy
			found = true
		}
	}
	return found
}

func verifiesSignatures(d *inventory.Daemon) bool {
	if mode := d.Flag("git-verify-signatures-mode"); mode != "" && mode != "none" {
		return true
	}
	return d.Bool("git-verify-signatures")
}

// The flags of fluxd that the sync objects carry or a finding of their own covers, and those that say where its
// process listens and logs.
var settledFlags = strings.Fields(`git-url git-branch git-path git-poll-interval git-timeout sync-interval sync-timeout
	sync-garbage-collection sync-garbage-collection-dry k8s-secret-name k8s-secret-data-key git-verify-signatures
	git-verify-signatures-mode sops git-secret manifest-generation k8s-allow-namespace k8s-namespace-whitelist
	k8s-default-namespace connect token HELM_VERSION log-format listen listen-metrics k8s-verbosity k8s-in-cluster
	k8s-secret-volume-mount-path kubernetes-kubectl kube-config rpc-timeout`)

// automationFlags are those that --images reads, with all that begin with registry- but for these.
var (
	automationFlags = strings.Fields(`git-readonly git-user git-email git-ci-skip git-ci-skip-message git-signing-key
		git-gpg-key-import automation-interval docker-config`)
	scannerFlags = strings.Fields(`registry-rps registry-burst registry-use-labels registry-require registry-trace registry-cache-expiry`)
)

// checkSettings reports each of fluxd's settings that the objects do not carry by themselves.
func (s *sequel) checkSettings(c *inventory.Cluster, units []*unit, name string) {
	d := c.Fluxd
	from, _ := s.origin(c, s.add)
	switch {
	case c.Assumed:
		s.add(syncAssumed.At(name, 1, "no fluxd is known, so the path %s, the branch %s and the intervals are assumed", units[0].dir, from.branch))
	case d == nil:
		s.add(syncAssumed.At(name, 1, "no fluxd is known, so the branch %s and the intervals are assumed", from.branch))
	case d.Incomplete:
		s.add(syncAssumed.At(name, 1, "some of fluxd's settings are not in this repository, and its defaults stand in"))
	}
	secret := func(secretName, needs string) *report.Finding {
		return s.add(syncSecret.At(name, 1, "the Secret %s/%s needs %s", s.sourceNamespace, secretName, needs))
	}
	create := fmt.Sprintf("flux create secret git %s --namespace=%s --url=%s", from.secret, s.sourceNamespace, edit.ShellQuote(from.url))
	if strings.HasPrefix(from.url, "ssh://") {
		secret(from.secret, "known_hosts, and as identity the key that fluxd has under "+cmp.Or(d.Flag("k8s-secret-data-key"), "identity")).Remedy =
			create + " --private-key-file=KEY"
	} else if from.secret != "" {
		secret(from.secret, "the username and password that fluxd has in its URL").Remedy = create + " --username=USER --password=TOKEN"
	}
	signers, keys := s.syncSecretName(c, signersSecret), s.syncSecretName(c, sopsSecret)
	if verifiesSignatures(d) {
		secret(signers, "the public keys of those who may sign").Remedy =
			fmt.Sprintf("kubectl create secret generic %s --namespace=%s --from-file=AUTHOR.asc", signers, s.sourceNamespace)
		s.add(settingLost.At(name, 1, "fluxd verified every new commit, and Flux v2 verifies only the newest")).Remedy = "Have your Git host require signed commits."
	}
	if slices.ContainsFunc(units, func(u *unit) bool { return decrypts(c, u) }) {
		secret(keys, "the SOPS keys, under names that end in .asc or .agekey").Remedy = fmt.Sprintf(
			"Run `kubectl create secret generic %s --namespace=%s --from-file=KEY.asc`. With a cloud's KMS, remove the secretRef and give kustomize-controller access.",
			keys, s.sourceNamespace)
	}
	if d != nil {
		s.checkFlags(d, units)
	}
}

func (s *sequel) checkFlags(d *inventory.Daemon, units []*unit) {
	file, line := d.Object.Position()
	lost := func(remedy, format string, args ...any) {
		s.add(settingLost.At(file, line, format, args...)).Remedy = remedy
	}
	if d.Bool("git-secret") {
		lost("Encrypt those files with SOPS instead.", "--git-secret: Flux v2 does not reveal files that git-secret hides")
	}
	if len(d.Flags["connect"])+len(d.Flags["token"]) > 0 {
		lost("Write a Provider and an Alert for Flux v2's notification-controller.", "--connect: Flux v2 sends no events to that service")
	}
	if namespace := d.Flag("k8s-default-namespace"); namespace != "" {
		lost("Give every new manifest a namespace.", "--k8s-default-namespace: Flux v2 refuses an object with no namespace, where fluxd chose %s", namespace)
	}
	if allowed := slices.Concat(d.List("k8s-allow-namespace"), d.List("k8s-namespace-whitelist")); len(allowed) > 0 {
		const remedy = "Give each Kustomization a serviceAccountName with access to those namespaces alone, and delete what lies outside them."
		lost(remedy, "--k8s-allow-namespace: fluxd kept to %s, and Flux v2 may change the whole cluster", rules.List(allowed))
		for _, u := range units {
			for _, o := range u.objects {
				if file, line := o.Position(); o.ID.Namespace != "" && !slices.Contains(allowed, o.ID.Namespace) && !strings.HasSuffix(o.ID.Group(), ".toolkit.fluxcd.io") {
					s.add(settingLost.At(file, line, "fluxd passed over %s %s, and Flux v2 will apply it", o.ID.Kind, o.ID)).Remedy = remedy
				}
			}
		}
	}
	var automation, rest []string
	for _, flag := range slices.Sorted(maps.Keys(d.Flags)) {
		switch {
		case slices.Contains(settledFlags, flag):
			if value := d.Flags[flag]; d.Flag(flag) == "" && releases.HasVariable(value[len(value)-1]) && !slices.Contains([]string{"git-url", "git-branch", "token", "connect"}, flag) {
				s.add(syncAssumed.At(file, line, "a variable decides --%s, and its default stands in", flag))
			}
		case slices.Contains(automationFlags, flag), strings.HasPrefix(flag, "registry-") && !slices.Contains(scannerFlags, flag):
			automation = append(automation, "--"+flag)
		default:
			rest = append(rest, "--"+flag)
		}
	}
	if len(automation) > 0 {
		s.add(settingDropped.At(file, line, "for image automation: %s", rules.List(automation))).Remedy = "Convert with --images to carry that over."
	}
	if len(rest) > 0 {
		s.add(settingDropped.At(file, line, "with no equivalent: %s", rules.List(rest)))
	}
}
