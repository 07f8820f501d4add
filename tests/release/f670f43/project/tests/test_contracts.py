from toolcheck.testing import contract_tests

test_contract = contract_tests(__file__)
