# The Helm plugin as installed from Git, which builds the program. An archive has packaging/plugin.yaml in its place.
name: migrate
version: 0.1.0
usage: move from Flux v1's Helm Operator and Helm v2 to Flux v2
description: Converts legacy releases and Helm v2 storage, and hands a cluster over to Flux v2.
command: $HELM_PLUGIN_DIR/bin/migrate
hooks:
  install: cd "$HELM_PLUGIN_DIR" && go build -o bin/ ./cmd/migrate
  update: cd "$HELM_PLUGIN_DIR" && go build -o bin/ ./cmd/migrate
