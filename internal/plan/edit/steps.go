package edit

import (
	"slices"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

// Steps makes edits one after another, each to the repository as the one before has left it.
type Steps struct {
	Changes  []tree.Change
	Findings []report.Finding

	disk, now *inventory.Repository
}

// NewSteps starts from some changes to a repository.
func NewSteps(repo *inventory.Repository, changes []tree.Change) *Steps {
	s := &Steps{Changes: changes, disk: repo}
	if len(changes) == 0 {
		s.now = repo
	}
	return s
}

// Now returns the repository with the changes so far.
func (s *Steps) Now() *inventory.Repository {
	if s.now == nil {
		s.now = s.disk.Later(s.disk.Tree.With(s.Changes))
		s.now.Only = s.disk.Only
	}
	return s.now
}

// Do runs a step. If its edits cannot be printed, it makes none, and says so in the place of its findings.
func (s *Steps) Do(step func(now *inventory.Repository, e *Editor) []report.Finding) {
	e := New(s.Now().Tree)
	found := step(s.Now(), e)
	changes, problems := e.Print()
	for _, p := range problems {
		s.Findings = append(s.Findings, GeneratedKept.At(p.File.Path, p.ReportLine, "an edit would change the file's meaning"))
	}
	if len(problems) > 0 {
		return
	}
	s.Findings = append(s.Findings, found...)
	if len(changes) > 0 {
		isVoid := func(c tree.Change) bool { return c.After == nil && !s.disk.Tree.IsFile(c.Path) }
		s.Changes, s.now = slices.DeleteFunc(Merge(s.Changes, changes), isVoid), nil
	}
}
