package imageauto

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/images"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var (
	imageSetup = rules.Declare(rules.Rule{
		ID: "image-automation-setup", Severity: report.Warning, Scope: report.ScopeCluster, Harm: report.StopsUpdates,
		Title: "Image automation needs two optional controllers and a Git key that can write",
		Why: "Flux installs neither by default. " +
			"Without their CRDs nothing beside the new objects is applied, and a read-only key cannot push.",
		Remedy: "Install Flux with --components-extra=image-reflector-controller,image-automation-controller. " +
			"Create the GitRepository, as --sync does, with a key that has write access. Give each private ImageRepository a secretRef.",

		Question: "Can each cluster run image automation?",
		Answer:   "Not yet: it needs two more controllers, and a Git key that can write.",
		Settle:   "flux install --components-extra=image-reflector-controller,image-automation-controller",
	})
	imageLogin = rules.Declare(rules.Rule{
		ID: "image-registry-access", Severity: report.Warning, Scope: report.ScopeCluster, Harm: report.StopsUpdates,
		Title: "An ImageRepository needs access of its own to the registry",
		Why: "fluxd borrowed the credentials of pods and nodes. " +
			"Flux v2 uses only what the ImageRepository names, from its own namespace.",
		Remedy: "Create the Secret there before the hand-over, of type kubernetes.io/dockerconfigjson.",

		Question: "How will Flux v2 log in to the image registries?",
		Answer:   "With a cloud identity or a Secret of its own. The command lists them for each cluster.",
		Settle:   "migrate plan",
	})
	imageSigning = rules.Declare(rules.Rule{
		ID: "image-signing-key", Severity: report.Warning, Scope: report.ScopeCluster,
		Title:  "Signed image commits need the key in a Secret",
		Why:    "fluxd signed its commits with an imported key. The automation pushes nothing until it has that key.",
		Remedy: "Create the Secret beside the ImageUpdateAutomation, with the armored private key under git.asc.",
	})
)

const (
	signingSecret      = "flux-signing-key"   //nolint:gosec // It is only a name.
	dockerConfigSecret = "flux-docker-config" //nolint:gosec // It is only a name.
)

func policySpec(p images.Policy, repository string) *manifest.Node {
	spec := manifest.Map(manifest.Pair("imageRepositoryRef", edit.NameRef(repository)))
	if p.Pattern != "" {
		pattern := manifest.String(p.Pattern)
		manifest.SingleQuote(pattern)
		manifest.Set(spec, "filterTags", manifest.Map(manifest.Pair("pattern", pattern), manifest.StringPair("extract", p.Extract)))
	}
	order := manifest.StringPair("order", "asc")
	if p.Order == images.Semver {
		order = manifest.StringPair("range", p.Range)
	}
	manifest.Set(spec, "policy", manifest.Map(manifest.Pair(p.Order, manifest.Map(order))))
	return spec
}

func scanInterval(d *inventory.Daemon) manifest.Field {
	interval := cmp.Or(d.Duration("automation-interval"), d.Duration("registry-poll-interval"), 5*time.Minute)
	return manifest.StringPair("interval", edit.Duration(interval))
}

// pullSecrets returns the Secrets with which an image's pod pulls, as far as the tree holds them.
func (s *objectSet) pullSecrets(a *automatedImage) (found []string) {
	pod := a.Pod.In(a.node)
	refs := manifest.Items(pod, "imagePullSecrets")
	if a.Pod != nil {
		account := a.object.Namespace() + "/" + cmp.Or(manifest.Str(pod, "serviceAccountName"), "default")
		for _, o := range s.state.Named("ServiceAccount", account) {
			if o.SharesCluster(a.object) {
				refs = slices.Concat(refs, manifest.Items(o.Read(), "imagePullSecrets"))
			}
		}
	} else {
		// Charts and custom resources mostly name them in one of these places.
		holder := a.Field[:len(a.Field)-1]
		for _, at := range []images.Path{holder.With("pullSecrets"), holder.With("imagePullSecrets"),
			{"spec", "values", "imagePullSecrets"}} {
			refs = slices.Concat(refs, manifest.Items(at.In(a.node)))
		}
	}
	for _, ref := range refs {
		if name := cmp.Or(manifest.Str(ref, "name"), manifest.Str(ref)); name != "" && !slices.Contains(found, name) {
			found = append(found, name)
		}
	}
	return found
}

func usesDockerConfig(d *inventory.Daemon) bool {
	return cmp.Or(d.Flag("docker-config"), "false") != "false"
}

func isInsecure(a *automatedImage) bool {
	host, _ := images.Canonical(a.Name)
	return slices.Contains(a.clusters[0].Fluxd.List("registry-insecure-host"), host)
}

func (s *objectSet) repositorySpec(a *automatedImage) *manifest.Node {
	fluxd, secrets, provider := a.clusters[0].Fluxd, s.pullSecrets(a), images.Provider(a.Name)
	spec := manifest.Map(manifest.StringPair("image", a.Name), scanInterval(fluxd))
	switch {
	case len(secrets) > 0:
		manifest.Set(spec, "secretRef", edit.NameRef(secrets[0]))
	case provider != "":
		manifest.Set(spec, "provider", manifest.String(provider))
	case usesDockerConfig(fluxd):
		manifest.Set(spec, "secretRef", edit.NameRef(dockerConfigSecret))
	}
	if isInsecure(a) && s.target.Has(fluxapi.InsecureRegistries) {
		manifest.Set(spec, "insecure", manifest.Bool(true))
	}
	return spec
}

// reportAccess says what a new ImageRepository needs in order to reach its registry.
func (s *objectSet) reportAccess(a *automatedImage, built manifest.ID) {
	host, _ := images.Canonical(a.Name)
	switch secrets, provider := s.pullSecrets(a), images.Provider(a.Name); {
	case len(secrets) > 1:
		s.raiseLogin(a, "", "an ImageRepository takes one Secret, %s/%s; merge the login for %s from %s into it",
			built.Namespace, secrets[0], host, rules.List(secrets))
	case len(secrets) == 1 && built.Namespace != a.object.Namespace():
		s.raiseLogin(a, "", "%s needs a copy of the Secret %s/%s in %s", host, a.object.Namespace(), secrets[0], built.Namespace)
	case len(secrets) == 1:
	case provider != "":
		const remedy = "Give image-reflector-controller a cloud identity that may list tags. For a public image, remove `provider`."
		s.raiseLogin(a, remedy, "Flux v2 logs in to %s with provider: %s", host, provider)
	case usesDockerConfig(a.clusters[0].Fluxd):
		s.raiseLogin(a, "", "%s needs fluxd's --docker-config in the Secret %s/%s", host, built.Namespace, dockerConfigSecret)
	}
	if isInsecure(a) {
		s.raiseLogin(a, "Plain HTTP needs Flux "+fluxapi.InsecureRegistries.Since()+" or later. "+
			"For a private CA, give the ImageRepository a certSecretRef.",
			"fluxd did not check the certificate of %s; Flux v2 does", host)
	}
}

// updatePath is updateDir from the Git root.
func (s *objectSet) updatePath(c *inventory.Cluster, marked string) string {
	return strings.TrimSuffix("./"+path.Join(s.repo.Tree.GitPrefix(), s.updateDir(c, marked)), ".")
}

// updateDir returns the deepest folder with all that a cluster applies. If tags of other clusters are in it, it returns the
// widest folder around the marked file that has none, or else that file's own.
func (s *objectSet) updateDir(c *inventory.Cluster, marked string) string {
	files := []string{marked}
	for _, dir := range c.Paths {
		files = append(files, path.Join(dir, imagesFile))
	}
	for _, o := range c.Overlays {
		for _, k := range o.Root.Reach() {
			files = append(files, k.Files()...)
		}
	}
	if c.Assumed && len(c.Overlays) == 0 {
		files = nil
	}
	dir := tree.CommonDir(files)
	if s.state.Tree.IsFile(dir) {
		dir = path.Dir(dir)
	}
	for dir != path.Dir(marked) && tree.Within(marked, dir) && slices.ContainsFunc(tree.Below(s.tagFiles, dir), s.isForeignTo(c)) {
		next, _, _ := strings.Cut(tree.Rel(dir, marked), "/")
		dir = path.Join(dir, next)
	}
	return dir
}

type fileOfCluster struct {
	file    string
	cluster *inventory.Cluster
}

func (s *objectSet) findTagFiles() {
	s.updaters = map[fileOfCluster]bool{}
	for _, a := range s.found {
		for _, at := range tagPlaces(a) {
			s.tagFiles = append(s.tagFiles, at.File.Path)
			for _, c := range a.clusters {
				s.updaters[fileOfCluster{at.File.Path, c}] = true
			}
		}
	}
	slices.Sort(s.tagFiles)
	s.tagFiles = slices.Compact(s.tagFiles)
}

// isForeignTo returns a test of whether a file holds automated tags of other clusters alone. An automation writes
// whatever has a marker in its path, and fluxd wrote only to what it applied.
func (s *objectSet) isForeignTo(c *inventory.Cluster) func(file string) bool {
	return func(file string) bool { return !s.updaters[fileOfCluster{file, c}] }
}

var imageReachesOthers = rules.Declare(rules.Rule{
	ID: "image-automation-reaches-others", Severity: report.Warning, Scope: report.ScopeCluster,
	Title:  "A cluster's image automation can write to another cluster's files",
	Why:    "It updates each marker in its path that names one of its policies. fluxd wrote only to the manifests that it applied.",
	Remedy: "Give each cluster's files a folder of their own, and narrow the automation's update.path to it.",
})

func (s *objectSet) reportReach(c *inventory.Cluster, marked string) {
	dir, isForeign := s.updateDir(c, marked), s.isForeignTo(c)
	foreign := subset.Where(tree.Below(s.tagFiles, dir), isForeign)
	if len(foreign) > 0 {
		s.findings = append(s.findings, imageReachesOthers.At(marked, 1, "the ImageUpdateAutomation of %s covers %s, and so %s",
			c.Name, dir, rules.Abridge(foreign, 3)))
	}
}

func (s *objectSet) automationSpec(c *inventory.Cluster, marked string) *manifest.Node {
	fluxd, source := c.Fluxd, s.syncSource(c)
	commit := manifest.Map(manifest.Pair("author", manifest.Map(
		manifest.StringPair("name", cmp.Or(fluxd.Flag("git-user"), "Weave Flux")),
		manifest.StringPair("email", cmp.Or(fluxd.Flag("git-email"), "support@weave.works")),
	)))
	if ending := fluxd.Flag("git-ci-skip-message"); ending != "" || fluxd.Bool("git-ci-skip") {
		ending = strings.ReplaceAll(cmp.Or(strings.TrimSpace(ending), "[ci skip]"), "{{", "{{"+strconv.Quote("{{")+"}}")
		manifest.Set(commit, "messageTemplate", manifest.Literal("Update images\n\n"+ending+"\n"))
	}
	if fluxd.Flag("git-signing-key") != "" {
		manifest.Set(commit, "signingKey", manifest.Map(manifest.Pair("secretRef", edit.NameRef(signingSecret))))
	}
	git := manifest.Map(manifest.Pair("commit", commit))
	// With no branch named, the automation follows its GitRepository's.
	if branch := fluxd.Flag("git-branch"); branch != "" {
		named := func() *manifest.Node { return manifest.Map(manifest.StringPair("branch", branch)) }
		manifest.Insert(git, 0, manifest.Pair("checkout", manifest.Map(manifest.Pair("ref", named()))))
		manifest.Set(git, "push", named())
	}
	return manifest.Map(
		scanInterval(fluxd),
		manifest.Pair("sourceRef", manifest.Map(manifest.StringPair("kind", source.Kind),
			manifest.StringPair("name", source.Name), manifest.StringPair("namespace", source.Namespace))),
		manifest.Pair("git", git),
		manifest.Pair("update",
			manifest.Map(manifest.StringPair("path", s.updatePath(c, marked)), manifest.StringPair("strategy", "Setters"))),
	)
}

func (s *objectSet) reportSetup(c *inventory.Cluster, file string) {
	if s.repo.Stream {
		file = inventory.StreamName
	}
	s.findings = append(s.findings, imageSetup.At(file, 1, "the ImageUpdateAutomation pushes through GitRepository %s", s.syncSource(c)))
	if c.Fluxd.Flag("git-signing-key") != "" {
		s.findings = append(s.findings, imageSigning.At(file, 1, "the ImageUpdateAutomation needs the Secret %s", signingSecret))
	}
}

// syncSource is the GitRepository from which Flux v2 syncs a cluster.
func (in *input) syncSource(c *inventory.Cluster) manifest.ID {
	return manifest.ID{Kind: fluxapi.GitRepository, Namespace: edit.SourceNamespace(in.repo.Config), Name: in.repo.SyncName(c)}
}
