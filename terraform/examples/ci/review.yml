# Says on each pull request what its apply would undo, absorb or destroy. After a merge it applies, and records the code.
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
      - run: terraform init -input=false
      - run: terraform plan -input=false -var-file=production.tfvars -out=tfplan
      - name: Review the plan
        run: |
          # Exit codes 2 and 3 are for the reviewers to weigh.
          tfwarden review tfplan --format markdown >review.md || [ $? -ne 1 ]
          cat review.md >>"$GITHUB_STEP_SUMMARY"
      - if: github.event_name == 'pull_request'
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: gh pr comment "$NUMBER" --body-file review.md --edit-last --create-if-none
      - if: github.event_name == 'push'
        run: |
          terraform apply -input=false tfplan
          tfwarden record -- -var-file=production.tfvars
