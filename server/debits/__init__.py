"""全銀 direct debit: payers' accounts, the request to the bank, and its result."""
