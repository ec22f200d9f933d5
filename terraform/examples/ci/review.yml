# Says on each pull request what its apply would undo, absorb or destroy. After a merge it applies, and records the code.
# Copy plan-changed.sh to the top of the repository.
name: terraform
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
  id-token: write
  pull-requests: write
env:
  TFWARDEN_CONFIG: ${{ vars.TFWARDEN_CONFIG }}
jobs:
  terraform:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_wrapper: false
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          # Only the role that applies has the recorder policy.
          role-to-assume: ${{ github.event_name == 'push' && vars.APPLY_ROLE_ARN || vars.PLAN_ROLE_ARN }}
          aws-region: us-east-1
      - name: Install tfwarden
        working-directory: ${{ runner.temp }}
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ vars.TFWARDEN_REPOSITORY }}
          RELEASE: ${{ vars.TFWARDEN_RELEASE }}
        run: |
          gh release download "$RELEASE" --pattern tfwarden-linux-x86_64.tar.gz --pattern SHA256SUMS
          sha256sum --check --ignore-missing SHA256SUMS
          sudo tar -xzf tfwarden-linux-x86_64.tar.gz -C /usr/local/bin
      - name: Plan and review what has changed, and apply it after a merge
        env:
          SINCE: ${{ github.event.pull_request.base.sha || github.event.before }}
          ACTION: ${{ github.event_name == 'push' && 'apply' || 'plan' }}
        run: ./plan-changed.sh "$SINCE" "$ACTION" | tee review.md >>"$GITHUB_STEP_SUMMARY"
        shell: bash
      - if: github.event_name == 'pull_request'
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: test ! -s review.md || gh pr comment "$NUMBER" --body-file review.md --edit-last --create-if-none
