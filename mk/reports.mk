PREFIX ?= $(HOME)/.local
VERSION ?= 0.1.0

.PHONY: install uninstall completions release-files rules-doc check-rules-doc test-page report-picture test-reports

install: completions ## Install migrate and its completions under PREFIX
	mkdir -p "$(DESTDIR)$(PREFIX)/bin" "$(DESTDIR)$(PREFIX)/share/bash-completion/completions" \
		"$(DESTDIR)$(PREFIX)/share/zsh/site-functions" "$(DESTDIR)$(PREFIX)/share/fish/vendor_completions.d"
	$(GO) build -ldflags "-X main.version=$$(git describe --tags --always --dirty 2>/dev/null)" -o "$(DESTDIR)$(PREFIX)/bin/" ./cmd/migrate
	install -m 644 bin/release/completions/migrate.bash "$(DESTDIR)$(PREFIX)/share/bash-completion/completions/migrate"
	install -m 644 bin/release/completions/migrate.zsh "$(DESTDIR)$(PREFIX)/share/zsh/site-functions/_migrate"
	install -m 644 bin/release/completions/migrate.fish "$(DESTDIR)$(PREFIX)/share/fish/vendor_completions.d/migrate.fish"

uninstall: ## Remove them
	cd "$(DESTDIR)$(PREFIX)" && rm -f bin/migrate share/bash-completion/completions/migrate \
		share/zsh/site-functions/_migrate share/fish/vendor_completions.d/migrate.fish

completions: build
	mkdir -p bin/release/completions
	for shell in bash zsh fish; do bin/migrate completion $$shell >bin/release/completions/migrate.$$shell || exit; done
	bin/migrate completion powershell >bin/release/completions/migrate.ps1

# What GoReleaser puts into an archive beside the program.
release-files: completions
	sed 's/^version: .*/version: $(VERSION)/' packaging/plugin.yaml >bin/release/plugin.yaml

rules-doc: build ## Write docs/rules.md
	bin/migrate explain -o markdown >docs/rules.md

check-rules-doc: build ## Check that docs/rules.md is current
	bin/migrate explain -o markdown | diff -u docs/rules.md - || { echo 'docs/rules.md is out of date; run make rules-doc'; exit 1; }

BROWSER_TESTS = tools/e2e-reports/browser

$(BROWSER_TESTS)/node_modules: $(BROWSER_TESTS)/package-lock.json
	npm ci --prefix $(BROWSER_TESTS) --ignore-scripts --no-audit --no-fund

# Needs chromium, firefox-esr or firefox, pdftotext and Node.js 22 on PATH.
test-page: build $(BROWSER_TESTS)/node_modules ## Test the HTML page in Chromium and Firefox
	node --test --test-reporter spec $(BROWSER_TESTS)/page.test.js

report-picture: build $(BROWSER_TESTS)/node_modules ## Write docs/report.png
	node $(BROWSER_TESTS)/picture.js docs/report.png

# Needs helm, actionlint and goreleaser on PATH.
test-reports: build ## Test the SARIF and Markdown reports, the Action and the archives
	$(GO) -C tools/e2e-reports vet -tags e2e .
	$(GO) -C tools/e2e-reports test -tags e2e -count 1 -timeout 20m .
