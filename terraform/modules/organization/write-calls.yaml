# The pattern of the events that are forwarded.
# forward-events and organization each have this file, since either may be fetched alone.
# Only AWS can send an event with such a source, so nobody can pass one off as a record.
source: [prefix: aws.]
detail-type: [AWS API Call via CloudTrail]
detail:
  # A trail may log data events too, which change no setting.
  eventCategory: [Management, exists: false]
  errorCode: [exists: false]
  # These are frequent and change no setting. Our own functions make the first, which would otherwise feed back.
  eventName:
    - anything-but: [
        CreateLogStream, PutLogEvents, AssumeRole, AssumeRoleWithWebIdentity, AssumeRoleWithSAML,
        UpdateInstanceInformation, UpdateInstanceAssociationStatus, PutInventory, PutComplianceItems, PutEvaluations,
        StartQuery, StartQueryExecution, CreateGrant, RetireGrant, InitiateLayerUpload, UploadLayerPart, CompleteLayerUpload,
      ]
