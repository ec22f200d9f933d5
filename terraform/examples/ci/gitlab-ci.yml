# Says on each merge request what its apply would undo, absorb or destroy. After a merge it applies, and records the code.
#
# Set these variables: TFWARDEN_CONFIG, PLAN_ROLE_ARN, APPLY_ROLE_ARN, an IMAGE that has terraform, tfwarden, git, jq and curl,
# and a masked COMMENT_TOKEN with the api scope. Copy plan-changed.sh to the top of the repository.
variables:
  GIT_DEPTH: 0

default:
  image: $IMAGE
  id_tokens:
    AWS_TOKEN:
      aud: sts.amazonaws.com
  before_script:
    - export AWS_WEB_IDENTITY_TOKEN_FILE="$(mktemp)"
    - echo "$AWS_TOKEN" >"$AWS_WEB_IDENTITY_TOKEN_FILE"

review:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    AWS_ROLE_ARN: $PLAN_ROLE_ARN
  script:
    - ./plan-changed.sh "$CI_MERGE_REQUEST_DIFF_BASE_SHA" >review.md
    - >-
      [ ! -s review.md ] || curl --fail --silent --show-error --output /dev/null
      --header "PRIVATE-TOKEN: $COMMENT_TOKEN" --data-urlencode body@review.md
      "$CI_API_V4_URL/projects/$CI_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"

apply:
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  resource_group: production
  variables:
    # Only this role has the recorder policy.
    AWS_ROLE_ARN: $APPLY_ROLE_ARN
  script:
    - ./plan-changed.sh "$CI_COMMIT_BEFORE_SHA" apply
