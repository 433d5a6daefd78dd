package imageauto

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/images"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	imageUnsortable = rules.Declare(rules.Rule{
		ID: "image-tags-unsortable", Severity: report.Warning, Scope: report.ScopeRepository, Harm: report.StopsUpdates, Unit: "image",
		Title:  "Image updates stop, as the tags sort only by build time",
		Why:    "Flux v2 sees only the names of tags. A policy for these could deploy an arbitrary build, so none is written.",
		Remedy: "Have the build put a timestamp, a build number or a version in each tag, deploy one, and convert again with --images.",
	})
	imageMismatch = rules.Declare(rules.Rule{
		ID: "image-pattern-mismatch", Severity: report.Warning,
		Harm: report.StopsUpdates, Unit: "image",
		Title:  "Image updates stop, as the tag pattern does not fit the deployed tag",
		Why:    "The pattern is not valid or leaves that tag out. A policy made from it could deploy an older build, so none is written.",
		Remedy: "Correct the pattern so that it admits the deployed tag, and convert again with --images.",
	})
	imageUnmarkable = rules.Declare(rules.Rule{
		ID: "image-not-markable", Severity: report.Warning,
		Harm: report.StopsUpdates, Unit: "image",
		Title:  "Image updates stop, as no marker can be put on the tag",
		Why:    "Flux v2 changes only a YAML value with a marker beside it, and there a marker would be ignored or would change too much.",
		Remedy: "Write the tag as a plain value of this object alone, in a .yaml file, and convert again with --images.",
	})
	imageIdle = rules.Declare(rules.Rule{
		ID: "image-not-updated", Severity: report.Note,
		Title:  "An object is marked automated, but Flux v1 did not update it",
		Why:    "Nothing stops, and it gets no marker.",
		Remedy: "If it should be updated, remove the cause and convert again with --images.",
	})
	imageAnnotation = rules.Declare(rules.Rule{
		ID: "image-annotation-unused", Severity: report.Warning,
		Title:  "An annotation for image automation has no effect",
		Why:    "Flux v1 passed over it in silence, or picked between two spellings at random. It does not shape any policy.",
		Remedy: "Correct or remove the annotation, and convert again.",
	})
)

// objectKey is the same for an object before and after its conversion.
type objectKey struct{ overlay, file, kind, name string }

func keyOf(o *inventory.Object) objectKey {
	key := objectKey{overlay: o.OverlayDir(), file: o.File(), kind: o.ID.Group() + "/" + o.ID.Kind, name: o.Key()}
	if images.ClassOf(o.ID) == images.Release {
		key.kind = fluxapi.HelmRelease
	}
	return key
}

// imageKey is objectKey for one of the object's images.
type imageKey struct {
	objectKey
	field string
}

// automatedImage is an image that a policy could keep up to date.
type automatedImage struct {
	images.Image
	images.Translation
	object *inventory.Object
	// node is the object as it is applied.
	node *manifest.Node
	// clusters are those whose fluxd updates it.
	clusters []*inventory.Cluster
}

func (a *automatedImage) key() imageKey { return imageKey{keyOf(a.object), a.Field.String()} }

// subject names the image in a message.
func (a *automatedImage) subject() string {
	return strings.TrimSpace(fmt.Sprintf("%s (%s)", a.Container, cmp.Or(a.Name, "no image")))
}

// automation is the image automation of one state of the tree, and the findings about it.
type automation struct {
	*input
	state *inventory.Repository
	// found also holds images that the user did not ask about, as they may share a field with one.
	found []*automatedImage
	// updated holds each image that fluxd updates, whether or not a policy can do the same.
	updated  []*automatedImage
	findings []report.Finding
	// shared holds the findings of raiseLogin, by their message and their clusters.
	shared map[[2]string]bool
	// needsLogin holds the names of the images that they are about.
	needsLogin map[string]bool
	// marked holds the images that get a marker.
	marked []*automatedImage
}

// applied returns an object with fluxd's patch file on top, which holds the tags and annotations in force.
func applied(o *inventory.Object) *manifest.Node {
	n := o.Read()
	for _, entry := range o.FluxPatch {
		if !fluxapi.IsLegacy(o.ID) {
			n = images.Patched(n, entry.Node)
		}
	}
	return n
}

// mayBeAutomated spares most objects the cost of applied.
func mayBeAutomated(o *inventory.Object) bool {
	return o.Origin.File != nil && (len(o.FluxPatch) > 0 || images.ReadSettings(o.Node()).On("automated"))
}

func (in *input) readAutomation(state *inventory.Repository) *automation {
	s := &automation{input: in, state: state, shared: map[[2]string]bool{}, needsLogin: map[string]bool{}}
	for _, o := range state.Objects {
		if mayBeAutomated(o) {
			s.readObject(o)
		}
	}
	return s
}

func (s *automation) selected(a *automatedImage) bool { return s.originals[keyOf(a.object)] != nil }

func (s *automation) unselected(a *automatedImage) bool { return !s.selected(a) }

// raise raises a finding about an object, if the user asked about it. An empty remedy is the rule's.
// It returns the finding, so that it can be changed.
func (s *automation) raise(o *inventory.Object, rule *rules.Rule, remedy, format string, args ...any) *report.Finding {
	original := s.originals[keyOf(o)]
	if original == nil {
		return &report.Finding{}
	}
	f := rule.At(original.Origin.File.Path, manifest.Line(original.Origin.Node, "metadata", "annotations"), format, args...)
	f.Remedy = cmp.Or(remedy, f.Remedy)
	if images.ClassOf(o.ID) == images.Release {
		f.Release = o.Key()
	} else {
		f.Message = fmt.Sprintf("%s %s: %s", o.ID.Kind, o.ID, f.Message)
	}
	s.findings = append(s.findings, f)
	return &s.findings[len(s.findings)-1]
}

// raiseFor is raise with the image as the thing to fix.
func (s *automation) raiseFor(a *automatedImage, rule *rules.Rule, remedy, format string, args ...any) *report.Finding {
	f := s.raise(a.object, rule, remedy, format, args...)
	f.Subject = a.Name
	return f
}

// raiseLogin says what the access to an image's registry needs: once for the same clusters, at the first image.
func (s *automation) raiseLogin(a *automatedImage, remedy, format string, args ...any) {
	original := s.originals[keyOf(a.object)]
	if original == nil {
		return
	}
	s.needsLogin[a.Name] = true
	f := imageLogin.At(original.Origin.File.Path, manifest.Line(original.Origin.Node, "metadata", "annotations"), format, args...)
	f.Remedy = cmp.Or(remedy, f.Remedy)
	if key := [2]string{f.Message, rules.List(inventory.Names(a.clusters))}; !s.shared[key] {
		s.shared[key], s.findings = true, append(s.findings, f)
	}
}

func (s *automation) readObject(o *inventory.Object) {
	n := applied(o)
	settings := images.ReadSettings(n)
	for _, pair := range settings.Conflicts {
		s.raise(o, imageAnnotation, "", "%s and %s disagree; %q counts", pair[0].Key, pair[1].Key, pair[0].Value)
	}
	if !settings.On("automated") {
		return
	}
	found, astray := images.Find(n, s.repo.Config.ImagePathsOf(o.ID.Group(), o.ID.Kind))
	switch class := images.ClassOf(o.ID); {
	case settings.On("locked"):
		s.raise(o, imageIdle, "", "it is locked%s", lockNote(settings))
		return
	case settings.On("ignore"):
		s.raise(o, imageIdle, "", "it is ignored")
		return
	case len(found) > 0:
	case class == images.Release:
		s.raise(o, imageIdle, "", "its inline values hold no image in a shape that Flux v1 knew")
	default:
		s.raise(o, imageIdle, "Name its image fields in the annotation "+images.PathAnnotation+", and convert again with --images.",
			"Flux v1 found no image in a %s", o.ID.Kind)
	}
	for _, a := range astray {
		s.raise(o, imageAnnotation, "", "%s names %s, which leads to no image", a.Key, a.Value)
	}
	if all := settings.Get("tag_all"); all.Key != "" {
		s.raise(o, imageAnnotation, "Give each container a filter.fluxcd.io/CONTAINER annotation, and convert again.",
			"only fluxctl read %s", all.Key)
	}
	var containers []string
	for _, image := range found {
		containers = append(containers, image.Container)
	}
	for _, container := range settings.Filtered {
		filter := settings.Get("tag." + container)
		if len(found) > 0 && !slices.ContainsFunc(found, func(image images.Image) bool { return settings.Filter(image) == filter }) {
			s.raise(o, imageAnnotation, "", "%s names no container; there is %s", filter.Key, rules.List(containers))
		}
	}
	for _, image := range found {
		s.readImage(&automatedImage{Image: image, object: o, node: n}, settings.Filter(image).Value)
	}
}

func lockNote(settings images.Settings) (text string) {
	if user := settings.Get("locked_user").Value; user != "" {
		text = fmt.Sprintf(" by %q", user)
	}
	if message := settings.Get("locked_msg").Value; message != "" {
		text += fmt.Sprintf(": %q", message)
	}
	return text
}

func (s *automation) readImage(a *automatedImage, pattern string) {
	idle := ""
	for _, c := range a.object.Clusters {
		if cause := cmp.Or(notScanned(c.Fluxd, a.Name), s.noUpdaters(a.object, c)); cause != "" {
			idle = cause
		} else {
			a.clusters = append(a.clusters, c)
		}
	}
	a.Translation = images.Translate(pattern, a.Tag, s.target.Has(fluxapi.StrictImageSemver))
	if len(a.clusters) > 0 && a.Name != "" && a.Digest == "" && a.Verdict != images.Fixed && !isNewlyAutomated(a) {
		s.updated = append(s.updated, a)
	}
	switch value := a.Field.In(a.node); {
	case len(a.clusters) == 0:
		s.raise(a.object, imageIdle, "", "%s: %s", a.subject(), idle)
	case a.Name == "":
		s.raiseFor(a, imageUnmarkable, "", "%s: %s is no image reference", a.subject(), a.Field)
	case a.Digest != "":
		s.raise(a.object, imageIdle, "", "%s is pinned to a digest, which a marker would remove", a.subject())
	case a.Verdict == images.Fixed:
		s.raise(a.object, imageIdle, "Nothing.", "%s: %s", a.subject(), a.Reason)
	case a.Verdict == images.Unsortable:
		f := s.raiseFor(a, imageUnsortable, a.Remedy, "image updates stop for %s: %s", a.subject(), a.Reason)
		if !a.NeedsNewTags { // A pattern on the object will do, which only its owners can choose.
			f.Scope = report.ScopeRelease
		}
	case !a.Converts():
		s.raiseFor(a, imageMismatch, a.Remedy, "image updates stop for %s: %s", a.subject(), a.Reason)
	case a.Shape == images.Hostless:
		s.raiseFor(a, imageUnmarkable,
			"Move the tag to a field of its own, or the registry into the image, and convert again with --images.",
			"image updates stop for %s: a marker would repeat the registry in %s", a.subject(), a.Field)
	case fmt.Sprint(manifest.Data(value)) != value.Value:
		s.raiseFor(a, imageUnmarkable, "Put the tag that should run in quotes, and convert again with --images.",
			"image updates stop for %s: YAML reads the tag %s as %v", a.subject(), value.Value, manifest.Data(value))
	default:
		s.found = append(s.found, a)
	}
}

// notScanned returns the setting with which a fluxd left an image alone, or "".
func notScanned(d *inventory.Daemon, image string) string {
	for _, flag := range []string{"git-readonly", "registry-disable-scanning"} {
		if d.Bool(flag) {
			return "fluxd runs with --" + flag
		}
	}
	fits := func(glob string) bool { return images.Glob(glob, images.FullName(image)) }
	excluded := d.List("registry-exclude-image")
	if d == nil || !d.Flags.Has("registry-exclude-image") {
		excluded = []string{"k8s.gcr.io/*"}
	}
	if slices.ContainsFunc(excluded, fits) {
		return "fluxd's --registry-exclude-image leaves it out"
	}
	if included := d.List("registry-include-image"); len(included) > 0 && !slices.ContainsFunc(included, fits) {
		return "fluxd's --registry-include-image leaves it out"
	}
	account, region := images.ECR(image)
	outside := func(flag, value string) bool { return len(d.List(flag)) > 0 && !slices.Contains(d.List(flag), value) }
	if account != "" && (outside("registry-ecr-region", region) || outside("registry-ecr-include-id", account) ||
		slices.Contains(d.List("registry-ecr-exclude-id"), account)) {
		return "fluxd's --registry-ecr settings leave it out"
	}
	return ""
}

// noUpdaters returns why a .flux.yaml kept fluxd from writing an object's tags, or "".
func (s *automation) noUpdaters(o *inventory.Object, c *inventory.Cluster) string {
	if o.Overlay == nil || o.Overlay.FluxPatch != nil || o.Overlay.Unbuilt || images.ClassOf(o.ID) == images.Custom {
		return ""
	}
	dir := o.Overlay.Root.Dir
	if len(c.Paths) == 1 {
		dir = c.Paths[0]
	}
	for ; !s.repo.Tree.IsFile(path.Join(dir, ".flux.yaml")); dir = path.Dir(dir) {
		if dir == "." {
			return ""
		}
	}
	f := s.repo.Tree.Parse(path.Join(dir, ".flux.yaml"))
	for _, doc := range f.Docs {
		if commands := manifest.Get(doc, "commandUpdated"); commands != nil && len(manifest.Items(commands, "updaters")) == 0 {
			return f.Path + " has no updaters"
		}
	}
	return ""
}
