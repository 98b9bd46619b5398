{-# LANGUAGE OverloadedStrings #-}

-- | The server's account of a file that it has not made yet.
module Tensorwell.Plan (Plan (..), PlannedTensor (..)) where

import Data.Aeson (FromJSON (..), Object, withObject, (.:), (.:?))
import Data.Text (Text)
import Tensorwell.DType (DType, dtypeNamed)
import Tensorwell.Number (Shape)

-- | What a request's file will hold. Fetch or save the plan itself to get exactly that file.
data Plan = Plan
  { -- | The request with its dtypes, seed and device resolved.
    planRequest :: Object,
    -- | The file's length in bytes.
    planSize :: Int,
    -- | Equal ETags mean equal bytes.
    planETag :: Text,
    -- | A path below the server's URL that GET serves the file at, unless the request is too long.
    planUrl :: Maybe Text,
    -- | The tensors, in the order of their data.
    planTensors :: [PlannedTensor]
  }
  deriving (Eq, Show)

-- | One tensor of a planned file.
data PlannedTensor = PlannedTensor
  { plannedName :: Text,
    -- | 'Left' names a dtype from a later release.
    plannedDType :: Either Text DType,
    plannedShape :: Shape,
    -- | Where its data starts, in bytes from the start of the file.
    plannedOffset :: Int,
    -- | The length of its data, in bytes.
    plannedLength :: Int
  }
  deriving (Eq, Show)

instance FromJSON Plan where
  parseJSON = withObject "plan" $ \o ->
    Plan <$> o .: "request" <*> o .: "size" <*> o .: "etag" <*> o .:? "url" <*> o .: "tensors"

instance FromJSON PlannedTensor where
  parseJSON = withObject "planned tensor" $ \o ->
    PlannedTensor <$> o .: "name" <*> (known <$> o .: "dtype") <*> o .: "shape" <*> o .: "offset" <*> o .: "length"
    where
      known name = maybe (Left name) Right (dtypeNamed name)
