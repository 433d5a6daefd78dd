- id: migrate
  name: No Helm release breaks, and no legacy one is new
  entry: migrate inspect --since HEAD --no-new-legacy
  language: golang
  # A patch or a kustomization affects releases in other files, so migrate works out which.
  pass_filenames: false
  files: '(?i)\.(ya?ml|json)$'
