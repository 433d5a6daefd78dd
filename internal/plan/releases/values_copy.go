package releases

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/place"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var valuesCopied = rules.Declare(rules.Rule{
	ID: "values-copied", Severity: report.Warning,
	Title:  "Values are copied into the release's namespace",
	Why:    "The release now reads a ConfigMap of its own, and no longer follows changes to the original.",
	Remedy: "Check that the copy is what the release runs with, and make later changes in the copy.",
})

// maxConfigMap is the most data that the API server takes in one.
const maxConfigMap = 1 << 20

// valuesCopy is a ConfigMap that stands in for a source that Flux v2 cannot read.
type valuesCopy struct {
	// source is the legacy reference, without its place in the list.
	source    legacy.ValuesRef
	name, key string
	text      string
	// origin says where the text is from.
	origin string
	// builtName is the name after Kustomize has changed it. It is set once the copy has a place.
	builtName string
}

func sourceOfValues(ref legacy.ValuesRef) legacy.ValuesRef {
	ref.List, ref.Index, ref.Optional = "", 0, false
	return ref
}

// checkUnreachable deals with a source at a URL or in another namespace: it plans a copy, or raises the blocker.
func checkUnreachable(repo *inventory.Repository, r *release, ref legacy.ValuesRef, where fieldPath) {
	c := valuesCopy{source: sourceOfValues(ref), key: cmp.Or(ref.Key, "values.yaml")}
	var rule *rules.Rule
	var message, obstacle, remedy string
	if ref.Kind == legacy.URL {
		rule, message = valuesFromURL, "it reads "+rules.RedactURL(ref.URL)
		if file := repo.FileForURL(ref.URL); file != nil {
			message = "it reads " + file.Path + " through its URL"
		}
		obstacle, remedy = readURL(repo, &c)
	} else {
		rule, message = valuesElsewhere, fmt.Sprintf("it reads %s %s/%s", objectKinds[ref.Kind], ref.Namespace, ref.Name)
		obstacle, remedy = readElsewhere(repo, r, &c)
	}
	if repo.Config.LocalizeValues && obstacle == "" {
		obstacle = checkValuesText(c.text)
	}
	copiedInGit := repo.Config.LocalizeValues && obstacle == "" && ref.Kind != legacy.Secret
	switch {
	case repo.Config.DropValuesNamespace && ref.Kind != legacy.URL && !copiedInGit:
		dropNamespace(repo, r, ref, where)
	case ref.Kind == legacy.Secret && r.spec.Generation == 3:
		r.add(rule, where, "%s, which is never copied into Git; copy it in the cluster, and remove `namespace` from the reference",
			message).Remedy = copySecret(ref, r.Namespace())
	case !repo.Config.LocalizeValues:
		r.add(rule, where, "%s", message)
	case obstacle != "":
		r.add(rule, where, "%s, but %s", message, obstacle).Remedy = cmp.Or(remedy, "Correct that, and convert again.")
	default:
		if r.copyFor(ref) == nil {
			c.name = copyName(repo, r, c)
			r.copies = append(r.copies, &c)
		}
		r.add(valuesCopied, where, "ConfigMap %s is a copy of %s", r.copyFor(ref).name, c.origin)
	}
}

func readURL(repo *inventory.Repository, c *valuesCopy) (obstacle, remedy string) {
	values := repo.ValuesAt(c.source.URL)
	c.text, c.origin = values.Text, rules.RedactURL(c.source.URL)
	const give = "Save its content, and pass it as --values-file URL=FILE."
	switch {
	case values.Failure != "":
		return "the download failed: " + values.Failure, give
	case values.From == "":
		return "its content is not at hand", "Add --fetch-values to download it, or pass its content as --values-file URL=FILE."
	case strings.TrimSpace(c.text) == "": // More likely a failed export than the truth.
		return "its content is empty", "If that is right, remove the reference."
	case values.Downloaded && seemsToHoldSecret(c.text):
		return "it seems to hold a secret, which must not get into Git",
			"Put it in a Secret, and list that at the same position. If it holds none, pass it as --values-file URL=FILE."
	case !values.Downloaded:
		c.origin += ", as " + values.From + " has it"
	}
	return "", ""
}

func readElsewhere(repo *inventory.Repository, r *release, c *valuesCopy) (obstacle, remedy string) {
	if r.spec.Generation < 3 {
		return "this API version ignored the namespace", "Remove `namespace`, to keep reading the object in the release's own."
	}
	text, holder := repo.ConfigMapFor(r.Object, c.source.Namespace, c.source.Name, c.key)
	if holder == nil {
		return "the repository does not give each of its clusters the same " + c.key + " there",
			"Commit the ConfigMap in the release's namespace, and remove `namespace` from the reference."
	}
	c.text, c.origin = text, "ConfigMap "+c.source.Namespace+"/"+c.source.Name
	return "", ""
}

// checkValuesText says why a text cannot be a ConfigMap's values, or returns "".
func checkValuesText(text string) string {
	if len(text) > maxConfigMap {
		return "it is larger than the 1 MiB that a ConfigMap holds"
	}
	f := manifest.Parse("", []byte(text))
	if f.Err != nil || (len(f.Docs) > 0 && !manifest.IsMap(f.Docs[0]) && !manifest.IsNull(f.Docs[0])) {
		return "it is no YAML mapping"
	}
	if len(f.Docs) > 0 && edit.IsEncrypted(f) {
		return "it is encrypted with SOPS"
	}
	return ""
}

// copySecret pipes one key from one namespace to another, so that it touches no disk.
func copySecret(ref legacy.ValuesRef, namespace string) string {
	key := cmp.Or(ref.Key, "values.yaml")
	template := fmt.Sprintf("go-template={{index .data %q | base64decode}}", key)
	// If the first command fails, the second must not make an empty Secret, which Flux v2 would take for no values.
	read := fmt.Sprintf("kubectl get secret %s --namespace=%s -o %s",
		edit.ShellQuote(ref.Name), edit.ShellQuote(ref.Namespace), edit.ShellQuote(template))
	return fmt.Sprintf("%s >/dev/null && %[1]s | kubectl create secret generic %s --namespace=%s --from-file=%s",
		read, edit.ShellQuote(ref.Name), edit.ShellQuote(namespace), edit.ShellQuote(key+"=/dev/stdin"))
}

// copyName starts with the release's own name. No two releases share a copy, so each can convert at its own time.
func copyName(repo *inventory.Repository, r *release, c valuesCopy) string {
	source := c.source.Name
	if u, err := url.Parse(c.source.URL); c.source.Kind == legacy.URL && err == nil {
		source = strings.TrimSuffix(path.Base(u.Path), path.Ext(u.Path))
	}
	own := manifest.IDOf(r.Origin.Node).Name
	name := strings.Join(edit.Words(own+"-"+strings.TrimPrefix(source, own+"-")), "-")
	if name == own {
		name += "-values"
	}
	taken := slices.ContainsFunc(r.copies, func(other *valuesCopy) bool { return other.name == name }) ||
		// A ConfigMap that the release reads may exist in the cluster alone.
		slices.ContainsFunc(r.spec.ValuesFrom, func(ref legacy.ValuesRef) bool {
			return ref.Name == name && cmp.Or(ref.Namespace, r.Namespace()) == r.Namespace()
		})
	for _, o := range repo.OfKind("ConfigMap") {
		if strings.Contains(o.ID.Name, name) && o.Namespace() == r.Namespace() && o.SharesCluster(r.Object) {
			taken = taken || o.ID.Name == name || (o.Origin.Node != nil && manifest.IDOf(o.Origin.Node).Name == name)
		}
	}
	if taken || len(name) > 200 {
		sum := sha256.Sum256([]byte(own + "\n" + c.source.URL + c.source.Namespace + "/" + c.source.Name + "/" + c.key))
		name = fmt.Sprintf("%s-%x", name[:min(len(name), 200)], sum[:3])
	}
	return name
}

func (r *release) copyFor(ref legacy.ValuesRef) *valuesCopy {
	if i := slices.IndexFunc(r.copies, func(c *valuesCopy) bool { return c.source == sourceOfValues(ref) }); i >= 0 {
		return r.copies[i]
	}
	return nil
}

// withCopies returns a spec that reads the copies, each at its source's position.
func withCopies(r *release, spec *legacy.Spec) *legacy.Spec {
	if len(r.copies) == 0 {
		return spec
	}
	local := *spec
	local.ValuesFrom = slices.Clone(spec.ValuesFrom)
	for i, ref := range local.ValuesFrom {
		if c := r.copyFor(ref); c != nil {
			ref.Kind, ref.Name, ref.Namespace, ref.URL = legacy.ConfigMap, cmp.Or(c.builtName, c.name), "", ""
			local.ValuesFrom[i] = ref
		}
	}
	return &local
}

// writeCopies adds the ConfigMaps of --localize-values. One goes beside its release's definition, and so wherever that
// goes. Where overlays differ in it, or rename it, each overlay gets its own.
func writeCopies(c *conversion) {
	files := map[string]*manifest.File{}
	// appendIn uses a folder's new file of copies, which its kustomization lists unless that is nil.
	appendIn := func(dir string, k *overlay.Kustomization, r *release, values *valuesCopy) {
		if files[dir] == nil {
			files[dir] = c.editor.Create(path.Join(dir, "copied-values.yaml"), r.Origin.File)
			if k != nil {
				c.editor.List(k, "resources", manifest.String(path.Base(files[dir].Path)), r.Object)
			}
		}
		c.editor.Draft(files[dir], r.Object).Append(values.object(r.Namespace()))
	}
	byOrigin := byDefinition(c.releases)
	for _, r := range c.releases {
		siblings := byOrigin[r.Origin.Node]
		for _, values := range r.copies {
			values.builtName = values.name
			switch {
			case r.fillsFile(c.repo) && r.Built == nil:
				appendIn(path.Dir(r.Origin.File.Path), nil, r, values)
			case r.fillsFile(c.repo) || slices.ContainsFunc(siblings, func(other *release) bool { return !canShareCopy(other, values, r) }):
				// The overlay may include the definition twice, under two names.
				root, renames, own := r.rootLayer(), r.Built.Layer.Renames(), *values
				own.name = place.Rename(renames[:len(renames)-len(root.Renames())], manifest.ID{Name: values.name}).Name
				values.builtName = place.Rename(root.Renames(), manifest.ID{Namespace: r.Namespace(), Name: own.name}).Name
				appendIn(root.Dir, root.Kustomization, r, &own)
			case r == siblings[0]:
				c.editor.Draft(r.Origin.File, objectsOf(siblings)...).AddAfter(r.Origin, values.object(copyNamespace(r)))
			}
		}
	}
}

// copyNamespace is the namespace to write on a copy beside the release. It is empty where a kustomization sets it.
func copyNamespace(r *release) string {
	if own := manifest.IDOf(r.Origin.Node).Namespace; own != "" || r.ID.Namespace != "" {
		return own
	}
	return r.Namespace()
}

// canShareCopy reports whether a copy beside the shared definition would reach r as it needs it.
func canShareCopy(r *release, c *valuesCopy, owner *release) bool {
	if r.Built == nil {
		return true
	}
	own := r.copyFor(c.source)
	built := place.Rename(r.Built.Layer.Renames(), manifest.ID{Namespace: copyNamespace(owner), Name: c.name})
	return own != nil && own.name == c.name && own.text == c.text && built == manifest.ID{Namespace: r.Namespace(), Name: c.name}
}

func (c *valuesCopy) object(namespace string) *manifest.Node {
	metadata := manifest.Map(manifest.StringPair("name", c.name))
	if namespace != "" {
		manifest.Set(metadata, "namespace", manifest.String(namespace))
	}
	manifest.Set(metadata, "annotations", manifest.Map(manifest.StringPair("kubernetes.io/description", "A copy of "+c.origin)))
	text := manifest.Literal(strings.ReplaceAll(c.text, "\r\n", "\n"))
	data := manifest.Pair("data", manifest.Map(manifest.Pair(c.key, text)))
	return manifest.Map(manifest.StringPair("apiVersion", "v1"), manifest.StringPair("kind", "ConfigMap"),
		manifest.Pair("metadata", metadata), data)
}
