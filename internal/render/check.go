package render

import (
	"errors"

	"fluxmigrate/internal/charts"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/verify"
)

// check is the work on one pair.
type check struct {
	*Renderer
	Outcome
	// helm2 is true if Tiller rendered the earlier side.
	helm2 bool
	// sources are the charts of both sides, once they are found.
	sources []*charts.Chart
}

func (c *check) add(rule *rules.Rule, format string, args ...any) {
	c.Findings = append(c.Findings, c.finding(rule, format, args...))
}

// change adds a finding after which the two sides cannot be called the same.
func (c *check) change(rule *rules.Rule, format string, args ...any) {
	c.Changes = true
	c.add(rule, format, args...)
}

// remedy replaces that of the last finding.
func (c *check) remedy(text string) { c.Findings[len(c.Findings)-1].Remedy = text }

// run returns why the pair was not rendered, if it was not.
func (c *check) run(later side, p verify.Pair) error {
	was, err := c.operatorJob(p.Before, later)
	if err != nil {
		if p.Move != nil { // The fault may be at the new place, and Flux v2 then has it too.
			_, failure := c.controllerJob(later, p)
			c.checkBuild(failure)
		}
		return err
	}
	c.helm2, c.Unknown = was.Helm2, true
	is, err := c.controllerJob(later, p)
	if err != nil {
		c.checkBuild(err)
		c.checkTargetPath(err)
		return err
	}
	c.sources = []*charts.Chart{was.source, is.source}
	old, err := was.render()
	if err != nil {
		c.checkPacking(later, p, &was, is, nil)
		return errors.New(err.Error() + was.lacking())
	}
	c.Rendered, c.Detail = true, was.source.Origin+was.lacking()
	c.Unknown = len(was.missing) > 0 || len(is.missing) > 0
	if len(old.objects) == 0 {
		c.Detail += ", which gives no objects"
	}
	c.checkUnseenObjects(was, is)
	now, err := is.render()
	if c.runner.GaveUp(is.Chart) != nil { // The comparison resolves its values in this process, where nothing limits that.
		return err
	}
	old = c.checkPacking(later, p, &was, is, old)
	if old == nil {
		return nil
	}
	c.compare(was, is, old)
	differs := c.Changes
	c.checkIdleNulls(is)
	c.checkSchema(now, is)
	if err != nil {
		if !differs { // Otherwise the comparison has said so already.
			c.change(ruleFailsOnFlux, "%v", err)
		}
		return nil
	}
	if !differs {
		c.checkPresence(old, now)
	}
	c.checkPostRendering(now, is)
	c.hazards(old, now, is)
	c.checkVersion(p, old, now, is)
	return nil
}

// checkTargetPath reports an error of the later side if helm-controller is sure to have it too.
func (c *check) checkTargetPath(err error) {
	if bad, ok := errors.AsType[badTargetPath](err); ok && bad.certain {
		c.Unknown = false
		c.change(Differs, "every upgrade fails, as %v", bad)
		c.remedy("Give a targetPath that leads only through maps, and a value that `helm --set` takes.")
	}
}

// compare finds what the later side's inputs and its Helm change. What Flux v2 changes for every release has checks of
// its own, and is left out here: the word Tiller, the chart's version and Kustomize's reading.
func (c *check) compare(was, is job, old *rendering) {
	helms, sameInputs := compareHelms(was, is), was.sameInputs(is)
	// Equal inputs give equal objects, but for what a chart draws at random.
	if sameInputs && !helms.matters {
		return
	}
	is.Helm2, is.BuildMetadata, is.CheckSchema, is.asWritten = was.Helm2, "", false, true
	before, after, err := renderBeside(was, is, old)
	if err == nil && len(differences(before, after, false)) == 0 {
		return
	}
	if !sameInputs && c.blameInputs(was, is, old) {
		return
	}
	if err != nil {
		c.change(ruleHelmDiffers, "%s", helms.explain(err.Error()))
		return
	}
	c.blameHelm(helms, before, after)
}

// blameInputs renders the later inputs with the earlier Helm, and reports whether they alone make a difference.
func (c *check) blameInputs(was, is job, old *rendering) bool {
	is.Helm = was.Helm
	before, after, err := renderBeside(was, is, old)
	if err != nil {
		c.change(Differs, "with the new settings, %v", err)
		return true
	}
	texts := differences(before, after, c.repo.Config.ShowValues)
	for _, text := range texts {
		c.change(Differs, "%s", text)
	}
	return len(texts) > 0
}

// renderBeside renders the later job, and returns both sides without the fields that the chart draws at random.
func renderBeside(was, is job, old *rendering) (before, after *rendering, err error) {
	now, err := is.render()
	for i := 0; err == nil && i < rerenders && len(differences(old, now, false)) > 0; i++ {
		again, failed := was.render()
		if failed != nil {
			break
		}
		old, now = withoutRandom(old, now, again)
	}
	return old, now, err
}
