package fluxsync

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/releases"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	syncSecret = rules.Declare(rules.Rule{
		ID: "sync-secret-needed", Severity: report.Warning, Scope: report.ScopeCluster, Harm: report.StopsSync,
		Title:  "The objects that replace fluxd need a Secret",
		Why:    "No credential or key is copied into Git. Without it, Flux v2 cannot fetch, verify or decrypt, and applies nothing.",
		Remedy: "Create the Secret before the hand-over.",

		Question: "With which keys will Flux v2 fetch and decrypt the repository?",
		Answer:   "fluxd's, in new Secrets. The command lists them for each cluster.",
		Settle:   "migrate plan",
	})
	settingLost = rules.Declare(rules.Rule{
		ID: "fluxd-setting-lost", Severity: report.Warning, Scope: report.ScopeCluster,
		Title:  "A setting of fluxd has no equivalent",
		Why:    "Flux v2 behaves otherwise without it.",
		Remedy: "Decide before the hand-over whether you can do without it.",
	})
	settingDropped = rules.Declare(rules.Rule{
		ID: "fluxd-setting-dropped", Severity: report.Note, Scope: report.ScopeCluster,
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
	loginName     = releases.LoginSecret
)

// gitSource is the Git branch that a cluster follows, and the Secret with which to fetch it.
type gitSource struct{ url, branch, secret string }

// gitSourceOf reads fluxd's settings, else the options. If it fails, problems says why.
func gitSourceOf(repo *inventory.Repository, c *inventory.Cluster) (source gitSource, problems findings) {
	file, line, mounted := "", 0, ""
	if c.Fluxd != nil {
		file, line = c.Fluxd.Object.Position()
		mounted = c.Fluxd.SSHSecret
	}
	given := cmp.Or(c.Fluxd.Flag("git-url"), repo.Config.GitURL)
	branch := cmp.Or(c.Fluxd.Flag("git-branch"), repo.Config.GitBranch)
	address, problem := releases.GitURL(given)
	switch {
	case c.Fluxd != nil && (given == "" || (branch == "" && len(c.Fluxd.List("git-branch")) > 0)):
		settings, remedy := unresolved(repo.Config, c.Fluxd, false)
		problems.add(syncSkipped.At(file, line, "the repository does not give the %s of the cluster %s", settings, c.Name)).Remedy = remedy
	case given == "":
		problems.add(syncSkipped.At(file, line, "the Git URL of the cluster %s is not known", c.Name))
	case problem != "":
		problems.add(syncSkipped.At(file, line, "the cluster %s syncs %s: %s", c.Name, rules.RedactURL(given), problem)).Remedy =
			"Write fluxd's URL as ssh://git@host:port/path or https://host/path, and convert again."
	}
	if problems != nil {
		return source, problems
	}
	u, _ := url.Parse(address) // GitURL has parsed it.
	switch {
	case u.Scheme == "ssh":
		source.secret = cmp.Or(mounted, c.Fluxd.Flag("k8s-secret-name"), repo.Config.GitSecret, releases.DefaultSSHSecret)
		if u.User != nil {
			u.User = url.User(u.User.Username())
		}
	case u.User != nil || u.RawQuery != "" || c.Fluxd.HasLogin():
		source.secret, u.User, u.RawQuery = loginName, nil, ""
	}
	return gitSource{u.String(), cmp.Or(branch, "master"), secretName(repo, c, source.secret)}, nil
}

// unresolved names the settings of a fluxd that neither the tree nor an option gives, and says how to give them.
func unresolved(given config.Config, d *inventory.Daemon, paths bool) (settings, remedy string) {
	var names, options []string
	if d.Flag("git-url") == "" && given.GitURL == "" {
		names, options = append(names, "Git URL"), append(options, "--git-url")
	}
	if paths {
		names, options = append(names, "path"), append(options, "--sync-path")
	}
	if d.Flag("git-branch") == "" && given.GitBranch == "" && len(d.List("git-branch")) > 0 {
		names, options = append(names, "branch"), append(options, "--git-branch")
	}
	return rules.List(names), "Pass --cluster to read the running fluxd, or give " + rules.List(options) + "."
}

// checkUnplaced reports each fluxd that is no cluster's because its paths are not known, and whether there is one.
// With --git-url and no other fluxd the user has asked for assumptions, which do not override a path that is set.
func (s *stage) checkUnplaced() (found bool) {
	if len(s.repo.Config.Clusters) > 0 {
		return false
	}
	for _, o := range s.repo.Objects {
		d := s.repo.FluxdIn(o)
		if d == nil || !d.Incomplete || !s.repo.WithinPaths(o) || len(clustersOf(s.repo, d)) > 0 {
			continue
		}
		paths := d.List("git-path")
		if slices.ContainsFunc(paths, releases.HasVariable) || (len(paths) == 0 && (s.repo.Config.GitURL == "" || knowsClusters(s.now))) {
			file, line := o.Position()
			settings, remedy := unresolved(s.repo.Config, d, true)
			s.add(syncSkipped.At(file, line, "the repository does not give the %s of fluxd %s", settings, o.ID)).Remedy = remedy
			found = true
		}
	}
	return found
}

func verifiesSignatures(d *inventory.Daemon) bool {
	return d.Bool("git-verify-signatures") || cmp.Or(d.Flag("git-verify-signatures-mode"), "none") != "none"
}

// The flags of fluxd that the sync objects carry or a finding of their own covers, and those that say where its
// process listens and logs.
var settledFlags = strings.Fields(`git-url git-branch git-path git-poll-interval git-timeout sync-interval sync-timeout
	sync-garbage-collection sync-garbage-collection-dry k8s-secret-name k8s-secret-data-key git-verify-signatures
	git-verify-signatures-mode sops git-secret manifest-generation k8s-allow-namespace k8s-namespace-whitelist
	k8s-default-namespace connect token log-format listen listen-metrics k8s-verbosity k8s-in-cluster
	k8s-secret-volume-mount-path kubernetes-kubectl kube-config rpc-timeout`)

// automationFlags are those that --images reads, with all that begin with registry- but for these.
var (
	automationFlags = strings.Fields(`git-readonly git-user git-email git-ci-skip git-ci-skip-message git-signing-key
		git-gpg-key-import automation-interval docker-config`)
	scannerFlags = strings.Fields(`registry-rps registry-burst registry-use-labels registry-require registry-trace registry-cache-expiry`)
)

// checkSettings reports each of fluxd's settings that the objects do not carry by themselves.
func (s *clusterSync) checkSettings() {
	assumed := func(format string, args ...any) { s.add(syncAssumed.At(s.file, 1, format, args...)) }
	switch {
	case s.Assumed:
		assumed("no fluxd is known, so the path %s, the branch %s and the intervals are assumed", s.paths[0].dir, s.source.branch)
	case s.Fluxd == nil:
		assumed("no fluxd is known, so the branch %s and the intervals are assumed", s.source.branch)
	case s.Fluxd.Described && s.Fluxd.Incomplete:
		what := "the intervals are assumed"
		if !s.Fluxd.Flags.Has("git-branch") && s.repo.Config.GitBranch == "" {
			what = "the branch " + s.source.branch + " and " + what
		}
		s.add(syncAssumed.At(s.file, 1, "the cluster %s has no fluxdArgs, so %s", s.Name, what)).Remedy =
			"List fluxd's other arguments under the cluster's `fluxdArgs:` in .migrate.yaml. If it has none, write `fluxdArgs: []`."
	case s.Fluxd.Incomplete:
		assumed("some of fluxd's settings are not in this repository, and its defaults stand in")
	}
	s.checkSecrets()
	if s.Fluxd != nil {
		s.checkLostFlags()
		s.checkOtherFlags()
	}
}

// checkSecrets says how to make each Secret that the objects name.
func (s *clusterSync) checkSecrets() {
	needs := func(name, content, remedy string) {
		s.add(syncSecret.At(s.file, 1, "the Secret %s/%s needs %s", s.namespace(), name, content)).Remedy = remedy
	}
	git := s.source
	create := fmt.Sprintf("flux create secret git %s --namespace=%s --url=%s", git.secret, s.namespace(), edit.ShellQuote(git.url))
	if strings.HasPrefix(git.url, "ssh://") {
		key := cmp.Or(s.Fluxd.Flag("k8s-secret-data-key"), "identity")
		content := "known_hosts and identity; copy identity, the private SSH key, from the entry " + key + " of fluxd's Secret"
		needs(git.secret, content, create+" --private-key-file=KEY")
	} else if git.secret != "" {
		needs(git.secret, "the username and password that fluxd has in its URL or its .netrc", create+" --username=USER --password=TOKEN")
	}
	const fromFile = "kubectl create secret generic %s --namespace=%s --from-file=%s"
	if name := secretName(s.repo, s.Cluster, signersSecret); verifiesSignatures(s.Fluxd) {
		needs(name, "the public keys of those who may sign", fmt.Sprintf(fromFile, name, s.namespace(), "AUTHOR.asc"))
		s.add(settingLost.At(s.file, 1, "fluxd verified every new commit, and Flux v2 verifies only the newest")).Remedy =
			"Have your Git host require signed commits."
	}
	if name := secretName(s.repo, s.Cluster, sopsSecret); slices.ContainsFunc(s.paths, s.decrypts) {
		const remedy = "Run `" + fromFile + "`. With a cloud's KMS, remove the secretRef and give kustomize-controller access."
		needs(name, "the SOPS keys, under names that end in .asc or .agekey", fmt.Sprintf(remedy, name, s.namespace(), "KEY.asc"))
	}
}

// checkLostFlags warns of the flags without which Flux v2 behaves otherwise.
func (s *clusterSync) checkLostFlags() {
	d := s.Fluxd
	file, line := d.Object.Position()
	lost := func(remedy, format string, args ...any) {
		s.add(settingLost.At(file, line, format, args...)).Remedy = remedy
	}
	if d.Bool("git-secret") {
		lost("Encrypt those files with SOPS instead.", "--git-secret: Flux v2 does not reveal files that git-secret hides")
	}
	if d.Flags.Has("connect") || d.Flags.Has("token") {
		lost("Write a Provider and an Alert for Flux v2's notification-controller.", "--connect: Flux v2 sends no events to that service")
	}
	if namespace := d.Flag("k8s-default-namespace"); namespace != "" {
		lost("Give every new manifest a namespace.",
			"--k8s-default-namespace: Flux v2 refuses an object with no namespace, where fluxd chose %s", namespace)
	}
	if allowed := d.AllowedNamespaces(); len(allowed) > 0 {
		const remedy = "Give each Kustomization a serviceAccountName with access to those namespaces alone, " +
			"and delete what lies outside them."
		lost(remedy, "--k8s-allow-namespace: fluxd kept to %s, and Flux v2 may change the whole cluster", rules.List(allowed))
		for _, o := range objectsIn(s.paths) {
			outside := o.ID.Namespace != "" && !slices.Contains(allowed, o.ID.Namespace)
			if file, line := o.Position(); outside && !fluxapi.IsFluxV2Group(o.ID.Group()) {
				s.add(settingLost.At(file, line, "fluxd passed over %s %s, and Flux v2 will apply it", o.ID.Kind, o.ID)).Remedy = remedy
			}
		}
	}
}

// checkOtherFlags names all the other flags that the objects do not carry, so that none is dropped in silence.
func (s *clusterSync) checkOtherFlags() {
	d := s.Fluxd
	file, line := d.Object.Position()
	var automation, rest []string
	for _, flag := range slices.Sorted(maps.Keys(d.Flags)) {
		switch {
		case slices.Contains(settledFlags, flag):
			hasOwnFinding := slices.Contains([]string{"git-url", "git-branch", "token", "connect"}, flag)
			if !hasOwnFinding && d.Flag(flag) == "" && releases.HasVariable(d.Flags.Last(flag)) {
				s.add(syncAssumed.At(file, line, "a variable decides --%s, and its default stands in", flag))
			}
		case slices.Contains(automationFlags, flag), strings.HasPrefix(flag, "registry-") && !slices.Contains(scannerFlags, flag):
			automation = append(automation, "--"+flag)
		default:
			rest = append(rest, "--"+flag)
		}
	}
	if len(automation) > 0 {
		s.add(settingDropped.At(file, line, "for image automation: %s", rules.List(automation))).Remedy =
			"Convert with --images to carry that over."
	}
	if len(rest) > 0 {
		s.add(settingDropped.At(file, line, "with no equivalent: %s", rules.List(rest)))
	}
}
