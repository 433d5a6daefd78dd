package charts

import (
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/revision"
)

// WithUnpushed returns a chart's answers, in which it is Gone if only the checkout has it, and not its branch as of the
// last fetch or push. That may be out of date, so an answer of the remote itself stands.
func (in *Checkout) WithUnpushed(answers []Answer) []Answer {
	own := answers[0]
	branch, isBranch := strings.CutPrefix(own.Ref.Revision, "refs/heads/")
	remoteKnows := own.Asked && (own.State == Available || own.State == Gone)
	if own.Ref.Kind != fluxapi.GitRepository || !isBranch || remoteKnows || !in.holds(own.Ref) {
		return answers
	}
	name, _ := in.place(own.Ref)
	lacks, _ := in.unpushed.get([2]string{branch, name}, func() (bool, error) { return in.branchLacks(branch, name), nil })
	if !lacks {
		return answers
	}
	own.Reply = Reply{State: Gone, Unpushed: true, Detail: "this checkout has it, but the remote's " + branch + " did not at the last fetch"}
	return slices.Concat([]Answer{own}, answers[1:])
}

// branchLacks is false where Git cannot say.
func (in *Checkout) branchLacks(branch, name string) bool {
	files := in.folders.tree
	name, _ = files.Resolve(name)
	inSubmodule := files.IsNested(name) || in.folders.viewOf(".", in.prefix, packing.Packer{}).SubmoduleOf(name) != ""
	if files.Dir() == "" || name == "." || inSubmodule {
		return false
	}
	history, err := revision.Open(files.Dir())
	if err != nil {
		return false
	}
	tip := history.Fetched(branch)
	return tip != "" && !history.Has(tip, name)
}
