"""What MLflow stores with a model and runs to serve it, in place of a pickle."""

from pathlib import Path
from typing import Any

from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

from ke_core.base.errors import InputError


class ServedModel(PythonModel):
    # MLflow wants `predict` annotated as taking a batch. It takes one request, and so goes without.
    _skip_type_hint_validation = True

    def load_context(self, context: Any) -> None:
        from ke_core.serving import ChatService

        self._service = ChatService(Path(context.artifacts["model"]), context.model_config["max_reply_tokens"])

    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
        try:
            return self._service.complete(model_input)
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None


set_model(ServedModel())
