# A job for .gitlab-ci.yml. Set the CI variable MIGRATE_REPOSITORY to migrate's Git URL.
flux-migration:
  image: golang:1.26
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  before_script:
    - git clone --depth 1 "$MIGRATE_REPOSITORY" /tmp/migrate
    - make -C /tmp/migrate install PREFIX=/usr/local
    # The settings of the target branch's tip count.
    - git fetch origin "$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
  script:
    - migrate inspect --since FETCH_HEAD --no-new-legacy --report-file junit=migration.xml --report-file html=migration.html
  artifacts:
    when: always
    expose_as: Migration report
    paths: [migration.html]
    reports:
      junit: migration.xml
