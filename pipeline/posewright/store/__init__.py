"""What a project keeps on disk: parameters, data, stamps, the ledger and DVC."""
