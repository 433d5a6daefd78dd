# Every key that the first release, commit e32dfae, reads from .migrate.yaml. Never change this file.
version: 1
fluxVersion: "2.3"
defaults: flux
chartStyle: inline
sourceNamespace: sources
sourcesDir: base/sources
select: [shop/*, cart]
exclude: ["docs/**"]
kubeVersion: "1.29"
keepHeritage: true
localizeValues: true
noNewLegacy: true
images: true
sync: true
removeFluxV1: true
gitURL: ssh://git@git.example.com/shop/config
gitBranch: live
gitChartsPath: helm
gitDefaultRef: trunk
git-secret: deploy-key
helmVersion: v3
defaultNamespace: shop
interval: 90s
gitPollInterval: 2m
gitTimeout: 45s
clusters:
  - name: production
    paths: [base, clusters/production]
  - name: staging
    paths: [base, clusters/staging]
accept:
  - rule: chart-follows-commits
    releases: [shop/*]
    files: [base/**]
    reason: the chart's repository holds nothing else
imagePaths:
  - {group: example.com, kind: Runner, paths: [spec.program]}
