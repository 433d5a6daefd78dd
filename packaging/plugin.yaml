# The Helm plugin in a release archive, beside the program. It has no hook, so it needs neither Go nor a shell.
name: migrate
version: 0.1.0
usage: move from Flux v1's Helm Operator and Helm v2 to Flux v2
description: Converts legacy releases and Helm v2 storage, and hands a cluster over to Flux v2.
command: $HELM_PLUGIN_DIR/migrate
