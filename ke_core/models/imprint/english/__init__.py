"""All that another language would replace: phrases, spellings, numbers and the words for columns."""
